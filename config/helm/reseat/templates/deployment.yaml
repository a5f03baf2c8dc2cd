apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "reseat.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  {{- /* A node has room for one replica's ports, so a new pod may fit only where an old one has gone. */}}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "reseat.selector" . | nindent 6 }}
  template:
    metadata: {{- include "reseat.podMetadata" (list . (include "reseat.selector" . | fromYaml)) | nindent 6 }}
    spec:
      {{- include "reseat.podSettings" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.dnsPolicy | default (ternary "" "ClusterFirstWithHostNet" (empty .Values.hostNetwork)) }}
      dnsPolicy: {{ . }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "reseat.selector" . | nindent 14 }}
      containers:
        - name: reseat
          {{- include "reseat.containerSettings" . | nindent 10 }}
          args:
            - operator
            - --listen
            - 0.0.0.0:{{ include "reseat.httpPort" . }}
            - --leader-elect
            - --log-format
            - {{ .Values.logFormat }}
            {{- with .Values.onlyNamespaces }}
            - {{ print "--only-namespaces=" (join "," .) | quote }}
            {{- end }}
            {{- $env := .Values.env }}
            {{- if or .Values.nomination .Values.interception }}
            {{- $env = prepend $env (fromYaml "{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}") }}
            - --webhook-listen=0.0.0.0:{{ include "reseat.webhookPort" . }}
            - --webhook-service={{ include "reseat.fullname" . }}-webhook
            - --webhook-peer-ip=$(POD_IP)
            {{- end }}
            {{- with .Values.maxTenantDelay }}
            - {{ print "--max-tenant-delay=" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ include "reseat.httpPort" . }}
            {{- if or .Values.nomination .Values.interception }}
            - name: webhook
              containerPort: {{ include "reseat.webhookPort" . }}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
