# A surge hands a pod from its ReplicaSet to its Deployment, and an undo hands it back.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reseat-surge
  labels:
    app.kubernetes.io/name: reseat
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  # The admission plugin OwnerReferencesPermissionEnforcement, which OpenShift turns on, asks these two of whoever changes
  # a pod's owner. reseat never deletes a workload's pod, and its admission policy forbids that.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [apps]
    resources: [replicasets/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reseat-surge
  labels:
    app.kubernetes.io/name: reseat
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-surge}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
