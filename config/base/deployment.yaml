apiVersion: apps/v1
kind: Deployment
metadata:
  name: reseat
  namespace: reseat-system
spec:
  # Further replicas are standbys: only the one that holds the Lease acts.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: reseat
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: reseat
        app.kubernetes.io/component: operator
      annotations:
        # Policies move it only to vacate its node, and then last.
        reseat.dev/operator: "true"
    spec:
      serviceAccountName: reseat
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: reseat
              app.kubernetes.io/component: operator
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: reseat
          image: reseat
          args: [operator, --listen, "0.0.0.0:8080", --leader-elect, --log-format, json]
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
