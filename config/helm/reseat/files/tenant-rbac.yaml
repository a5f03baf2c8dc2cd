# Whoever may view or edit a namespace may do the same with its policies and runs. Only the operator writes a status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reseat-view
  labels:
    app.kubernetes.io/name: reseat
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [reseat.dev]
    resources: [deschedulingpolicies, deschedulingruns]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reseat-edit
  labels:
    app.kubernetes.io/name: reseat
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [reseat.dev]
    resources: [deschedulingpolicies, deschedulingruns]
    verbs: [create, update, patch, delete, deletecollection]
