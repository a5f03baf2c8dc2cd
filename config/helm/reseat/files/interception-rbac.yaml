# The operator creates its configuration with a server-side apply, for which RBAC can narrow `create` by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reseat-intercept
  labels:
    app.kubernetes.io/name: reseat
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [reseat]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reseat-intercept
  labels:
    app.kubernetes.io/name: reseat
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-intercept}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
