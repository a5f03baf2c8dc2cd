image:
  repository: reseat
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: ""
imagePullSecrets: []

crds:
  # Install and upgrade the CRDs with the release. They stay when it is uninstalled.
  install: true

# The replica that holds the Lease acts; the others are standbys.
replicas: 1
# json or text.
logFormat: json

# Evict only in these namespaces, which must exist. Empty: in all.
onlyNamespaces: []
# Let whoever may view or edit a namespace do the same with its policies and runs.
tenantRoles: true
# Let policies use `placement.surge`, for which the operator patches pods.
surge: false
# Let policies use `placement.steering: Nominate`, for which the operator serves a webhook and patches pods.
nomination: false
# Let the operator patch nodes, for `placement.steering: Taint`, `keepEmptyFor`, and holding a node for makeRoom.
steering: false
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
