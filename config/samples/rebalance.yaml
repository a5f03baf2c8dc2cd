# A starting point for most clusters: fix violations of placement rules, then even out replicas and load. It also
# refills a zone that has come back.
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
    # Remove this entry if your nodes have no zone label.
    - name: zones
      removeDuplicates: {topologyKey: topology.kubernetes.io/zone}
    - removeDuplicates: {}
    # Relieve the nodes that are 10 points above the mean, while some node is 5 below it.
    - name: cpu
      lowNodeUtilization: {useDeviationThresholds: true, thresholds: {cpu: 5}, targetThresholds: {cpu: 10}}
    - name: memory
      lowNodeUtilization: {useDeviationThresholds: true, thresholds: {memory: 5}, targetThresholds: {memory: 10}}
