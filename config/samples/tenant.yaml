# A team's own policy. It evicts and names only pods of the namespace that it is applied in.
apiVersion: reseat.dev/v1alpha1
kind: DeschedulingPolicy
metadata:
  name: tidy
spec:
  triggers:
    schedule: "*/15 * * * *"
  strategies:
    - removeDuplicates: {}
    - removeFailedPods:
        minPodLifetimeSeconds: 86400
    - name: stuck
      podLifeTime:
        maxPodLifeTimeSeconds: 3600
        states: [Pending]
