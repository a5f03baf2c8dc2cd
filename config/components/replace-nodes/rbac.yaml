apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reseat-placeholders
  namespace: reseat-system
  labels:
    app.kubernetes.io/name: reseat
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reseat-placeholders
  namespace: reseat-system
  labels:
    app.kubernetes.io/name: reseat
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reseat-placeholders}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
---
# The cluster autoscaler publishes each node group's maximum there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reseat-node-groups
  labels:
    app.kubernetes.io/name: reseat
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reseat-node-groups
  labels:
    app.kubernetes.io/name: reseat
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-node-groups}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
