apiVersion: v1
kind: Service
metadata:
  name: reseat-metrics
  namespace: reseat-system
spec:
  clusterIP: None
  # An operator that is not ready is the one whose metrics matter most.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: reseat
    app.kubernetes.io/component: operator
  ports:
    - name: http
      port: 8080
      targetPort: http
