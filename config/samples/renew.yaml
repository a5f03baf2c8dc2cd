# Replaces each pod once it is a week old. Even a workload's only pod stays up, since its replacement starts first.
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
