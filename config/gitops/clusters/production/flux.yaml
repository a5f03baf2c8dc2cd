# With Flux: the operator first, then what needs its CRDs. `wait` holds each step until its objects are Ready.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: reseat-crds, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./vendor/reseat/crds
  interval: 1h
  # Removing a CRD would delete every policy and run.
  prune: false
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: reseat, namespace: flux-system}
spec:
  dependsOn: [{name: reseat-crds}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./vendor/reseat/config
  images:
    - {name: reseat, newName: registry.example.com/reseat}
  interval: 1h
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: descheduling-policies, namespace: flux-system}
spec:
  dependsOn: [{name: reseat}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./platform/policies
  interval: 10m
  prune: true
  wait: true
---
# A tenant has a source of its own, since Flux's --no-cross-namespace-refs keeps it from the one in flux-system.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: fleet, namespace: shop}
spec:
  url: https://git.example.com/fleet.git
  ref: {branch: main}
  interval: 10m
---
# A tenant's folder is applied with the tenant's own rights: an account that is bound to `edit` in its namespace.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: descheduling, namespace: shop}
spec:
  sourceRef: {kind: GitRepository, name: fleet}
  path: ./tenants/shop
  serviceAccountName: deployer
  interval: 10m
  # On a new cluster it fails until the CRDs and the tenants' roles are there.
  retryInterval: 1m
  prune: true
  wait: true
