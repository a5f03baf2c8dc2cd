apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: placement
spec:
  triggers:
    interval: 30m
    nodeChanges: true
  limits:
    rate: {evictions: 100, per: 1h}
  strategies:
    - removePodsViolatingNodeTaints: {}
    - removePodsViolatingTopologySpreadConstraint: {}
