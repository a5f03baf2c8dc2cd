apiVersion: reseat.dev/v1alpha1
kind: DeschedulingPolicy
metadata:
  name: crash-loops
spec:
  triggers:
    interval: 15m
  strategies:
    - removePodsHavingTooManyRestarts:
        podRestartThreshold: 20
        requireOtherNode: true
