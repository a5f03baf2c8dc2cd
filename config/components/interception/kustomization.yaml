# Lets policies use `interceptEvictions`. It brings the permissions for a surge too, and may stand beside that component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - admission.yaml
  - surge
components:
  - ../webhook
