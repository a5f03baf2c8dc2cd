# With Argo CD, which needs the health checks in config/argocd.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: reseat, namespace: argocd}
spec:
  project: default
  destination: {name: in-cluster, namespace: reseat-system}
  source:
    repoURL: https://git.example.com/fleet.git
    path: vendor/reseat/config/helm/reseat
    helm:
      valuesObject:
        image: {repository: registry.example.com/reseat}
        # Has an effect once surge, nomination or steering is on.
        uninstallHook: Always
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: descheduling-policies, namespace: argocd}
spec:
  project: default
  destination: {name: in-cluster}
  source:
    repoURL: https://git.example.com/fleet.git
    path: platform/policies
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # The CRDs come from the other Application, perhaps a little later.
    retry: {limit: 10}
