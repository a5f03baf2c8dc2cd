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
  # Your own prices. The cost of a node that matches no entry is estimated from its size.
  nodeCosts:
    - {matchLabels: {node.kubernetes.io/instance-type: m7i.2xlarge}, perHour: 0.40}
  strategies:
    - makeRoom: {}
    - consolidate:
        maxUtilization: {cpu: 85, memory: 85}
        minNodesPerZone: 1
        keepEmptyFor: 30m
    # With this in the policy, no move puts two replicas on one node.
    - removeDuplicates: {}
