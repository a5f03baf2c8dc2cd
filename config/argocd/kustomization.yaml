# Health checks for Argo CD. List this under `components` in the kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    options:
      disableNameSuffixHash: true
    files:
      - resource.customizations.health.reseat.dev_ClusterDeschedulingPolicy=health.lua
      - resource.customizations.health.reseat.dev_ClusterDeschedulingRun=health.lua
      - resource.customizations.health.reseat.dev_DeschedulingPolicy=health.lua
      - resource.customizations.health.reseat.dev_DeschedulingRun=health.lua
