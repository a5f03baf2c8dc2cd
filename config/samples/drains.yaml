# Has every eviction start the replacement first, whether it comes from `kubectl drain`, an upgrade or an autoscaler.
# No workload needs a change. It needs the chart's `interception`.
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: drains
spec:
  strategies:
    - interceptEvictions:
        # After this long an eviction is admitted, whatever has become of its replacement.
        maxDelay: 5m
