# Moves running pods so that a Pending one fits, where the free room is split among the nodes. It needs the chart's `surge`
# and `nomination`.
apiVersion: reseat.dev/v1alpha1
kind: ClusterDeschedulingPolicy
metadata:
  name: make-room
spec:
  triggers:
    pendingPods: true
  placement:
    surge: Always
    steering: Nominate
  reports: [PendingPods]
  strategies:
    - makeRoom: {}
    # With this in the policy, no move puts two replicas on one node. It also spreads those that share one already.
    - removeDuplicates: {}
