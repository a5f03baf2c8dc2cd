apiVersion: v1
kind: ServiceAccount
metadata:
  name: reseat
  namespace: reseat-system
---
# Everything but eviction: reading what the scheduler reads, and reporting.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reseat
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, replicationcontrollers, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses, volumeattachments]
    verbs: [list, watch]
  # reseat works without the kinds of the next seven rules, and skips the pods that depend on them.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csistoragecapacities]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To see whether an operator in another namespace is still executing a run that it started.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [reseat]
    verbs: [get]
  - apiGroups: [reseat.dev]
    resources: [clusterdeschedulingpolicies, deschedulingpolicies]
    verbs: [get, list, watch]
  - apiGroups: [reseat.dev]
    resources: [clusterdeschedulingruns, deschedulingruns]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [reseat.dev]
    resources:
      - clusterdeschedulingpolicies/status
      - clusterdeschedulingruns/status
      - deschedulingpolicies/status
      - deschedulingruns/status
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reseat
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
---
# A role of its own, so that an install can bind it in some namespaces only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reseat-evict
rules:
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reseat-evict
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reseat-evict}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
---
# The ConfigMap that records past moves, the pause switch, and the Lease for leader election.
# RBAC cannot narrow `create` by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reseat
  namespace: reseat-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [reseat-memory]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [reseat-pause]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [reseat]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reseat
  namespace: reseat-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reseat}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: reseat-system}
