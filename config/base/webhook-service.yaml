# It has endpoints only with the component nomination or interception. They share it, so neither can bring it.
apiVersion: v1
kind: Service
metadata:
  name: reseat-webhook
  namespace: reseat-system
spec:
  selector:
    app.kubernetes.io/name: reseat
    app.kubernetes.io/component: operator
  ports:
    - name: webhook
      port: 9443
      targetPort: webhook
