apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reseat-evict
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-evict}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reseat-evict
  namespace: batch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-evict}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
