apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "reseat.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "reseat.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- mergeOverwrite dict (.Values.commonLabels | default dict) (.Values.podLabels | default dict) (include "reseat.selector" . | fromYaml) | toYaml | nindent 8 }}
      {{- /* Keeps policies from evicting the operator itself. */}}
      annotations: {{- merge (dict "descheduler.alpha.kubernetes.io/evict" "false") .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "reseat.serviceAccountName" . | quote }}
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
      {{- /* Both contexts repeat their defaults, which `helm upgrade --reuse-values` from 0.2.0 does not read. */}}
      securityContext: {{ .Values.podSecurityContext | default (fromYaml "{runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}") | toJson }}
      containers:
        - name: reseat
          {{- with .Values.image }}
          {{- /* A digest may be of any version, so it gets no default tag. */}}
          {{- $tag := .tag | default (ternary $.Chart.AppVersion "" (empty .digest)) }}
          image: "{{ .repository }}{{ with $tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end }}"
          {{- end }}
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
            - --webhook-service={{ include "reseat.fullname" . }}-webhook
            - --webhook-peer-ip=$(POD_IP)
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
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
          securityContext: {{ .Values.securityContext | default (fromYaml "{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}") | toJson }}
