apiVersion: v1
kind: ServiceAccount
metadata:
  name: reseat
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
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
  name: {{ quote $name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "reseat.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ quote .name }}]
    verbs: [get]
{{- include "reseat.binding" (dict "root" $ "role" "Role" "name" $name "namespace" .namespace) }}
{{- end }}
