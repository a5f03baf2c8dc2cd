# `reseat run` reads this file, so no CRD is needed. An upstream descheduler policy works here too.
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: rebalance
spec:
  # Read the logs of a few runs, then remove this line.
  mode: DryRun
  limits:
    total: 50
    runTimeout: 20m
  strategies:
    - removePodsViolatingNodeTaints: {}
    - removePodsViolatingNodeAffinity: {}
    - removeDuplicates: {}
