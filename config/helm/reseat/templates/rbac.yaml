{{- $account := .Values.serviceAccount | default dict }}
{{- if dig "create" true $account -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "reseat.serviceAccountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
  {{- with $account.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- else if $account.annotations }}
{{- fail "serviceAccount.annotations needs serviceAccount.create" }}
{{- end }}
{{- include "reseat.roles" (dict "root" . "file" "operator-rbac.yaml") }}
{{- include "reseat.binding" (dict "root" . "role" "ClusterRole" "name" "reseat") }}
{{- include "reseat.binding" (dict "root" . "role" "Role" "name" "reseat" "namespace" .Release.Namespace) }}
{{- include "reseat.podBindings" (dict "root" . "name" "reseat-evict") }}

{{- if .Values.steering }}
{{- include "reseat.roles" (dict "root" . "file" "steering-rbac.yaml") }}
{{- include "reseat.binding" (dict "root" . "role" "ClusterRole" "name" "reseat-steering") }}
{{- end }}

{{- if .Values.tenantRoles }}
{{- include "reseat.roles" (dict "root" . "file" "tenant-rbac.yaml") }}
{{- end }}

{{- range .Values.prometheusTokenSecrets }}
{{- $name := print "reseat-token-" .name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "reseat.rename" (list $ $name) | quote }}
  namespace: {{ quote .namespace }}
  labels: {{- include "reseat.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ quote .name }}]
    verbs: [get]
{{- include "reseat.binding" (dict "root" $ "role" "Role" "name" $name "namespace" .namespace) }}
{{- end }}
