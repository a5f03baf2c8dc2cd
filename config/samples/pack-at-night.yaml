# Empties idle nodes on weekday nights, so that an autoscaler can remove them. Someone approves each plan.
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: pack-at-night
spec:
  mode: Approve
  triggers:
    schedule: "0 22 * * 1-5"
  windows:
    - {schedule: "0 22 * * 1-5", duration: 6h}
  timeZone: Europe/Berlin
  limits:
    rate: {evictions: 100, per: 1h}
  placement:
    # Packing lasts only under a scheduler that favours full nodes. Keep this only if yours is set up so.
    schedulers:
      - {name: default-scheduler, scoring: MostAllocated}
  reports: [ScaleDownBlockers]
  strategies:
    - highNodeUtilization:
        thresholds: {cpu: 30, memory: 30}
