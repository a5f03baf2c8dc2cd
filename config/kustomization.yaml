# The operator and the tenants' roles. Install the CRDs first: kubectl apply --server-side -f crds/
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
  - tenants
