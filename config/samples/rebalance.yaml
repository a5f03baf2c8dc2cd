# A starting point for most clusters: fix violations of placement rules, then even out replicas and load.
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: rebalance
spec:
  # Read a few runs, then remove this line.
  mode: DryRun
  triggers:
    interval: 10m
    nodeChanges: true
  scope:
    namespaces:
      exclude: [kube-system]
  limits:
    total: 50
  placement:
    # Start each replacement first, on the node that the plan chose. Outside a dry run these need the chart's `surge` and
    # `nomination`; without them, remove this section.
    surge: Always
    steering: Nominate
  strategies:
    - removePodsViolatingNodeTaints: {}
    - removePodsViolatingNodeAffinity: {}
    - removePodsViolatingInterPodAntiAffinity: {}
    - removePodsViolatingTopologySpreadConstraint: {}
    - removeDuplicates: {}
    - lowNodeUtilization:
        thresholds: {cpu: 20, memory: 20}
        targetThresholds: {cpu: 70, memory: 70}
