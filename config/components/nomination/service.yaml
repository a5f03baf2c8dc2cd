apiVersion: v1
kind: Service
metadata:
  name: reseat-webhook
  namespace: reseat-system
  labels:
    app.kubernetes.io/name: reseat
spec:
  selector:
    app.kubernetes.io/name: reseat
    app.kubernetes.io/component: operator
  ports:
    - name: webhook
      port: 9443
      targetPort: webhook
