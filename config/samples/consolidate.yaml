# Gets Pending pods running, and empties the nodes that save most, so that an autoscaler can remove them.
# `reseat plan --policy` with this file says how much that is, with nothing installed.
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: consolidate
spec:
  # Read a few runs, then remove this line. Real runs need the chart's `surge`, `nomination` and `steering`.
  mode: DryRun
  triggers:
    interval: 1h
    pendingPods: true
  placement:
    surge: Always
    steering: Nominate
  currency: USD
  # Your own prices; the first match counts. The cost of a node that matches no entry is estimated from its size.
  # Or read them with `pricesFrom: {source: OpenCost, url: "http://prometheus.monitoring:9090"}`.
  nodeCosts:
    - {matchLabels: {node.kubernetes.io/instance-type: m7i.2xlarge, karpenter.sh/capacity-type: spot}, perHour: 0.16}
    - {matchLabels: {node.kubernetes.io/instance-type: m7i.2xlarge, eks.amazonaws.com/capacityType: SPOT}, perHour: 0.16}
    - {matchLabels: {node.kubernetes.io/instance-type: m7i.2xlarge}, perHour: 0.40}
  protect:
    # Check these against your own workloads: what such an emptyDir holds is lost when its pod moves.
    scratchVolumes: [tmp, "tmp-*", "*-tmp", temp, "cache*", "*-cache", scratch, config-out, socket-dir, local-certs, helm-working-dir]
    # Add-ons such as CoreDNS may move, but only if the replacement starts first.
    systemCriticalPodsInSurge: false
  strategies:
    - makeRoom: {}
    - consolidate:
        # By requests, and by real usage wherever metrics-server has figures.
        maxUtilization: {cpu: 85, memory: 85}
        maxUsage: {cpu: 80, memory: 90}
        minNodesPerZone: 1
        keepEmptyFor: 30m
