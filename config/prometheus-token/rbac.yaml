# Optional: lets a policy's `prometheus.authToken.secretReference` name this one Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reseat-prometheus-token
  namespace: reseat-system
  labels:
    app.kubernetes.io/name: reseat
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [prometheus-token]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reseat-prometheus-token
  namespace: reseat-system
  labels:
    app.kubernetes.io/name: reseat
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reseat-prometheus-token}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
