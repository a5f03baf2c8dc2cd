# The default install, with `interceptEvictions` turned on and a standby that answers while the leader is gone. Read
# SECURITY.md first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - ../tenants
components:
  - ../components/interception
replicas:
  - {name: reseat, count: 2}
