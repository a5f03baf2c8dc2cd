{{- $labels := include "reseat.labelsWith" (list . .Values.monitoring.labels) | fromYaml -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "reseat.fullname" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "reseat.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ include "reseat.httpPort" . }}
      targetPort: http
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "reseat.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ include "reseat.name" . | quote }}
  endpoints:
    - port: http
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "reseat.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec: {{- include "reseat.file" (list . "alerts.yaml") | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "reseat.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  reseat.json: | {{- include "reseat.file" (list . "dashboard.json") | nindent 4 }}
{{- end }}
