# The default install, with `placement.surge` and `placement.steering: Nominate` turned on. Read SECURITY.md first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - ../tenants
components:
  - ../components/surge
  - ../components/nomination
