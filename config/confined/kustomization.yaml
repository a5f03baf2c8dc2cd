# An operator that may evict only in named namespaces. For each of yours, add a RoleBinding and extend the flag.
# The flag keeps other pods out of its plans; RBAC is what enforces it. It still reads the whole cluster, to know the load.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - ../tenants
  - bindings.yaml
patches:
  - patch: |
      $patch: delete
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata: {name: reseat-evict}
  - target: {kind: Deployment, name: reseat}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --only-namespaces=shop,batch
