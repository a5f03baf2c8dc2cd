{{- $budget := .Values.podDisruptionBudget | default dict }}
{{- if $budget.enabled }}
{{- $limit := dict }}
{{- range $field := list "minAvailable" "maxUnavailable" }}
{{- /* Not `with`, since 0 is a limit too. */}}
{{- if not (kindIs "invalid" (index $budget $field)) }}{{ $_ := set $limit $field (index $budget $field) }}{{ end }}
{{- end }}
{{- if gt (len $limit) 1 }}{{ fail "podDisruptionBudget takes minAvailable or maxUnavailable, not both" }}{{ end -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "reseat.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
spec:
  {{- $limit | default (dict "maxUnavailable" 1) | toYaml | nindent 2 }}
  unhealthyPodEvictionPolicy: {{ $budget.unhealthyPodEvictionPolicy | default "AlwaysAllow" }}
  selector:
    matchLabels: {{- include "reseat.selector" . | nindent 6 }}
{{- end }}
