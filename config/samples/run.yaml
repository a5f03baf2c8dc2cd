# Runs the `rebalance` policy once, now: kubectl create -f config/samples/run.yaml
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingRun
metadata:
  generateName: rebalance-
spec:
  policyRef:
    name: rebalance
  dryRun: true
