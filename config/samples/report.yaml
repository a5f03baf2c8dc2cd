# Says why the Pending pods of a namespace are not scheduled, and moves nothing: kubectl create -f config/samples/report.yaml
apiVersion: reseat.dev/v1alpha1
kind: DeschedulingRun
metadata:
  generateName: report-
spec:
  policy:
    reports: [PendingPods]
