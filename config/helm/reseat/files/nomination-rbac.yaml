# Nominating a replacement, and lifting its scheduling gate. A role of its own, so that an install can bind it in some
# namespaces only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reseat-nominate
  labels:
    app.kubernetes.io/name: reseat
rules:
  - apiGroups: [""]
    resources: [pods, pods/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reseat-nominate
  labels:
    app.kubernetes.io/name: reseat
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-nominate}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
---
# The operator creates its configuration with a server-side apply, for which RBAC can narrow `create` by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reseat-webhook
  labels:
    app.kubernetes.io/name: reseat
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [reseat]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reseat-webhook
  labels:
    app.kubernetes.io/name: reseat
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-webhook}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
