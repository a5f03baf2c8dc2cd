# Replaces each pod once it is a week old, and takes no workload down. A Deployment's replacement starts first. A pod that
# cannot have a second one beside it, such as a StatefulSet's, is evicted first, unless it is the only Ready one.
# It needs the chart's `surge`.
apiVersion: reseat.dev/v1alpha1
kind: DeschedulingPolicy
metadata:
  name: renew
spec:
  triggers:
    schedule: "0 3 * * *"
  placement:
    surge: Always
  strategies:
    - podLifeTime:
        maxPodLifeTimeSeconds: 604800
