# Moves the pods onto the cheapest nodes that keep them resilient, and has Karpenter or the cluster autoscaler launch those.
# `reseat plan --policy` with this file shows the fleet before and after, with nothing installed.
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: replace-nodes
spec:
  # This spends money, so each run waits for `reseat approve`. Real runs need the chart's `surge`, `nomination`,
  # `steering` and `replaceNodes`.
  mode: Approve
  triggers:
    schedule: "0 9 * * 2"
  placement:
    surge: Always
    steering: Nominate
  currency: USD
  # With this, prices and types need not be typed. Remove nodeCosts and nodeTypes then.
  # pricesFrom: {source: Karpenter, url: "http://prometheus.monitoring:9090"}
  nodeCosts:
    # The first match counts, so spot prices come first. On a managed node group, the label is
    # eks.amazonaws.com/capacityType: SPOT.
    - {matchLabels: {node.kubernetes.io/instance-type: c7i.2xlarge, karpenter.sh/capacity-type: spot}, perHour: 0.14}
    - {matchLabels: {node.kubernetes.io/instance-type: m7i.2xlarge, karpenter.sh/capacity-type: spot}, perHour: 0.16}
    - {matchLabels: {node.kubernetes.io/instance-type: r7i.2xlarge, karpenter.sh/capacity-type: spot}, perHour: 0.21}
    - {matchLabels: {node.kubernetes.io/instance-type: c7i.2xlarge}, perHour: 0.357}
    - {matchLabels: {node.kubernetes.io/instance-type: m7i.2xlarge}, perHour: 0.403}
    - {matchLabels: {node.kubernetes.io/instance-type: r7i.2xlarge}, perHour: 0.529}
  nodeTypes:
    - {labels: {node.kubernetes.io/instance-type: c7i.2xlarge}, allocatable: {cpu: 7910m, memory: 14162Mi, pods: 58}}
    - {labels: {node.kubernetes.io/instance-type: m7i.2xlarge}, allocatable: {cpu: 7910m, memory: 29317Mi, pods: 58}}
    - {labels: {node.kubernetes.io/instance-type: r7i.2xlarge}, allocatable: {cpu: 7910m, memory: 59627Mi, pods: 58}}
  protect:
    # Check these against your own workloads: what such an emptyDir holds is lost when its pod moves.
    scratchVolumes: [tmp, "tmp-*", "*-tmp", temp, "cache*", "*-cache", scratch, config-out, socket-dir, local-certs, helm-working-dir]
    systemCriticalPodsInSurge: false
  strategies:
    - consolidate:
        minNodesPerZone: 1
        keepEmptyFor: 30m
        replace: {maxNewNodes: 10}
