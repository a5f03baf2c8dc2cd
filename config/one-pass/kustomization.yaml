# What ../job and ../cronjob share: the operator's permissions without the operator, and a policy in a ConfigMap.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
configMapGenerator:
  - name: reseat-policy
    namespace: reseat-system
    files: [policy.yaml]
patches:
  - patch: |
      $patch: delete
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: reseat, namespace: reseat-system}
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: Service
      metadata: {name: reseat-metrics, namespace: reseat-system}
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: Service
      metadata: {name: reseat-webhook, namespace: reseat-system}
