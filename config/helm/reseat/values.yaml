image:
  repository: reseat
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:0123..., in place of the tag or beside it. With a digest, the tag has no default.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# The label app.kubernetes.io/name, and the default of fullnameOverride. Default: reseat. A Deployment's selector
# cannot change, so to change this on a release that sets fullnameOverride, delete the Deployment first.
nameOverride: ""
# What the objects' names start with; the release's name is never used. These keep their names, because the operator and
# the command line look them up: the ClusterRoleBinding reseat with its ClusterRole, the Lease and the two webhook
# configurations reseat, the PriorityClass reseat-placeholder, and the ConfigMaps reseat-memory and reseat-pause.
fullnameOverride: ""
# Labels for every object and for the pods. They do not replace the chart's own.
commonLabels: {}

crds:
  # Install and upgrade the CRDs with the release. They stay when it is uninstalled.
  install: true

# ClusterDeschedulingPolicies by name. Each has a spec, and may have labels and annotations.
#   rebalance:
#     spec:
#       mode: DryRun
#       triggers: {interval: 10m}
#       strategies: [removeDuplicates: {}]
clusterPolicies: {}
# DeschedulingPolicies in the same form, by namespace and then by name. The namespaces must exist.
namespacedPolicies: {}

# The replica that holds the Lease acts; the others are standbys.
replicas: 1
# json or text.
logFormat: json
# More flags for `reseat operator`, such as --request-timeout=60s. It refuses one that the chart sets already.
extraArgs: []

# Run on the node's network, for an API server that cannot reach the webhook at a pod's address, as on EKS with an
# overlay network. Each replica then needs a node of its own.
hostNetwork: false
# Default: ClusterFirstWithHostNet with hostNetwork, so that a policy can still name a Service; else Kubernetes' own.
dnsPolicy: ""
ports:
  # Probes and metrics. Default: 8080, or 28080 with hostNetwork.
  http: null
  # Default: 9443, or 29443 with hostNetwork.
  webhook: null

serviceAccount:
  # false: use one that exists.
  create: true
  # Default: as fullnameOverride.
  name: ""
  annotations: {}

# Evict only in these namespaces, which must exist. Empty: in all.
onlyNamespaces: []
# Let whoever may view or edit a namespace do the same with its policies and runs.
tenantRoles: true
# Let policies use `placement.surge`, for which the operator patches pods.
surge: false
# Let policies use `placement.steering: Nominate`, for which the operator serves a webhook and patches pods.
nomination: false
# Let policies use `interceptEvictions`, for which the operator serves a webhook on evictions. It includes `surge`.
# With `replicas: 2`, a standby holds evictions while the leader is gone.
interception: false
# The longest that a namespaced policy may hold up the drain of a node, such as 2m. Empty: 5m.
maxTenantDelay: ""
# Let policies use `consolidate.replace`, for which the operator creates placeholder pods in its own namespace, and an
# autoscaler launches nodes for them. Such a policy needs `nomination` too.
replaceNodes: false
# Let the operator patch nodes, for `placement.steering: Taint`, `keepEmptyFor`, and reserving a node for makeRoom.
steering: false
# With any of those switches, a pre-delete hook undoes the moves in flight. Auto: only if Helm itself installs the chart, as
# under Flux. Always: also in the output of `helm template`, for Argo CD. Never: run `reseat undo` yourself.
uninstallHook: Auto
# The Secrets, each as {namespace, name}, that a policy may name for a Prometheus token.
prometheusTokenSecrets: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  # Labels for all three, such as the one that your Prometheus selects by.
  labels: {}

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
# More environment variables, such as RUST_LOG, as a container's `env` has them.
env: []

# These two meet the restricted Pod Security Standard. Yours are merged into them. Set a field to null to leave it out.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podDisruptionBudget:
  enabled: false
  # One of these two, as a number or a percentage. Default: maxUnavailable 1, which never blocks a drain for good.
  minAvailable: null
  maxUnavailable: null
  unhealthyPodEvictionPolicy: AlwaysAllow

# More objects for the release, each as a map or as text. Both are rendered as templates. On a first install
# they cannot be of reseat's kinds.
extraObjects: []
