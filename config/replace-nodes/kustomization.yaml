# The default install, with all that config/samples/replace-nodes.yaml needs. Read SECURITY.md first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - ../tenants
  - ../steering
components:
  - ../components/surge
  - ../components/nomination
  - ../components/replace-nodes
