# Moves pods off the nodes whose real usage is too high, whatever they request. It needs metrics-server.
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: hot-nodes
spec:
  # Read a few runs, then remove this line. Real runs need the chart's `surge` and `nomination`.
  mode: DryRun
  triggers:
    interval: 5m
  scope:
    namespaces:
      exclude: [kube-system]
  limits:
    total: 20
  placement:
    surge: Always
    # The scheduler sees only requests, and could choose a node that is just as hot.
    steering: Nominate
  strategies:
    - lowNodeUtilization:
        metricsUtilization: {source: KubernetesMetrics}
        # Pods leave a node above either target, as long as some node is below both thresholds.
        thresholds: {cpu: 60, memory: 75}
        targetThresholds: {cpu: 80, memory: 90}
