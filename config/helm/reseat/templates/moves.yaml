{{- /* What surge, nomination, interception and replaceNodes need. */}}
{{- if or .Values.surge .Values.interception }}
{{- include "reseat.roles" (dict "root" . "file" "surge-rbac.yaml") }}
{{- include "reseat.podBindings" (dict "root" . "name" "reseat-surge") }}
{{- end }}

{{- if .Values.nomination }}
{{- include "reseat.roles" (dict "root" . "file" "nomination-rbac.yaml") }}
{{- include "reseat.podBindings" (dict "root" . "name" "reseat-nominate") }}
{{- include "reseat.binding" (dict "root" . "role" "ClusterRole" "name" "reseat-webhook") }}
{{- include "reseat.admissionPolicy" (dict "root" . "file" "webhook-policy.yaml") }}
{{- end }}

{{- if .Values.interception }}
{{- include "reseat.roles" (dict "root" . "file" "interception-rbac.yaml") }}
{{- include "reseat.binding" (dict "root" . "role" "ClusterRole" "name" "reseat-intercept") }}
{{- include "reseat.admissionPolicy" (dict "root" . "file" "interception-policy.yaml") }}
{{- end }}

{{- if .Values.replaceNodes }}
{{- include "reseat.roles" (dict "root" . "file" "placeholder-rbac.yaml") }}
{{- include "reseat.binding" (dict "root" . "role" "Role" "name" "reseat-placeholders" "namespace" .Release.Namespace) }}
{{- include "reseat.binding" (dict "root" . "role" "ClusterRole" "name" "reseat-node-groups") }}
{{- include "reseat.admissionPolicy" (dict "root" . "file" "placeholder-policy.yaml") }}
{{- /* The operator fixes its name. */}}
{{- $class := include "reseat.file" (list . "placeholder-class.yaml") | fromYaml }}
{{- $_ := set $class.metadata "labels" (include "reseat.labels" . | fromYaml) }}
---
{{ toYaml $class }}
{{- end }}

{{- if or .Values.surge .Values.nomination .Values.interception }}
{{- include "reseat.admissionPolicy" (dict "root" . "file" "pods-policy.yaml") }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "reseat.fullname" . }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
spec:
  selector: {{- include "reseat.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ include "reseat.webhookPort" . }}
      targetPort: webhook
