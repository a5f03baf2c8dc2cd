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
    # The stock scheduler would spread the pods out again. These need the chart's `surge` and `nomination`.
    surge: WhenNeeded
    steering: Nominate
  reports: [ScaleDownBlockers]
  strategies:
    - highNodeUtilization:
        thresholds: {cpu: 30, memory: 30}
