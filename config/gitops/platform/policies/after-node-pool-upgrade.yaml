# A single run, requested by a pull request. It stays in Git as the record of it.
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingRun
metadata:
  name: after-node-pool-upgrade
spec:
  # A cluster that is rebuilt from Git after this time evicts nothing for it.
  notAfter: "2027-01-15T00:00:00Z"
  policy:
    limits: {total: 200}
    strategies:
      - removeDuplicates: {}
