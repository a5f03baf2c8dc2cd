apiVersion: v1
kind: Namespace
metadata:
  name: reseat-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
