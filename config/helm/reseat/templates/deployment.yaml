apiVersion: apps/v1
kind: Deployment
metadata:
  name: reseat
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "reseat.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "reseat.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- /* Keeps policies from evicting the operator itself. */}}
      annotations: {{- merge (dict "descheduler.alpha.kubernetes.io/evict" "false") .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: reseat
      {{- range $field := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "reseat.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: reseat
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - operator
            - --listen
            - 0.0.0.0:8080
            - --leader-elect
            - --log-format
            - {{ .Values.logFormat }}
            {{- with .Values.onlyNamespaces }}
            - {{ print "--only-namespaces=" (join "," .) | quote }}
            {{- end }}
            {{- $env := .Values.env }}
            {{- if .Values.nomination }}
            {{- $env = prepend $env (fromYaml "{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}") }}
            - --webhook-listen=0.0.0.0:9443
            - --webhook-service=reseat-webhook
            - --webhook-peer-ip=$(POD_IP)
            {{- end }}
          {{- with $env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8080
            {{- if .Values.nomination }}
            - name: webhook
              containerPort: 9443
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
