# Lets policies use `consolidate.replace`, which spends money. It needs the component `nomination` beside it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - admission.yaml
  - priority-class.yaml
