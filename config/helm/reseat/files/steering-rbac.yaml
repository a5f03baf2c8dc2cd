# Optional: lets `placement.steering: Taint`, `keepEmptyFor` and makeRoom put their taints on nodes.
# RBAC cannot narrow a patch to taints.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reseat-steering
  labels:
    app.kubernetes.io/name: reseat
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reseat-steering
  labels:
    app.kubernetes.io/name: reseat
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-steering}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
