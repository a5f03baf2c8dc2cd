# Lets policies use `placement.steering: Nominate`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - admission
components:
  - ../webhook
