apiVersion: batch/v1
kind: Job
metadata:
  name: reseat
  namespace: reseat-system
spec:
  # A failed run may already have evicted pods, so it is not retried.
  backoffLimit: 0
  # Longer than the policy's runTimeout, so that the last moves have time to finish.
  activeDeadlineSeconds: 1800
  template:
    metadata:
      labels:
        app.kubernetes.io/name: reseat
        app.kubernetes.io/component: one-pass
      annotations:
        descheduler.alpha.kubernetes.io/evict: "false"
    spec:
      serviceAccountName: reseat
      restartPolicy: Never
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: reseat
          image: reseat
          args: [run, --policy, /etc/reseat/policy.yaml]
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: policy, mountPath: /etc/reseat, readOnly: true}
      volumes:
        - name: policy
          configMap:
            name: reseat-policy
