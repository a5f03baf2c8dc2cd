{{/* A cluster has one operator, so names do not vary with the release's. */}}

{{- define "reseat.name" -}}
{{ .Values.nameOverride | default "reseat" }}
{{- end }}

{{- define "reseat.fullname" -}}
{{ .Values.fullnameOverride | default (include "reseat.name" .) }}
{{- end }}

{{- define "reseat.serviceAccountName" -}}
{{ (.Values.serviceAccount).name | default (include "reseat.fullname" .) }}
{{- end }}

{{/* What the chart calls an object of config/, such as reseat-evict. Takes the root context and that name. */}}
{{- define "reseat.rename" -}}
{{ include "reseat.fullname" (first .) }}{{ trimPrefix "reseat" (last .) }}
{{- end }}

{{/*
The same for a role and its binding. Takes root, kind and name.
The command line finds the operator through the ClusterRoleBinding `reseat`, so that keeps its name. So does its role,
since a binding's roleRef cannot change.
*/}}
{{- define "reseat.roleName" -}}
{{- if and (eq .kind "ClusterRole") (eq .name "reseat") }}reseat{{ else }}{{ include "reseat.rename" (list .root .name) }}{{ end }}
{{- end }}

{{- define "reseat.selector" -}}
app.kubernetes.io/name: {{ include "reseat.name" . | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "reseat.labels" -}}
{{ include "reseat.labelsWith" (list . dict) }}
{{- end }}

{{/*
Takes the root context and an object's own labels, which win over commonLabels. The chart's win over both, since Helm and
the ServiceMonitor select by them.
*/}}
{{- define "reseat.labelsWith" -}}
{{- $root := first . }}
{{- $chart := dict
  "app.kubernetes.io/name" (include "reseat.name" $root)
  "app.kubernetes.io/instance" $root.Release.Name
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
}}
{{- mergeOverwrite dict ($root.Values.commonLabels | default dict) (last . | default dict) $chart | toYaml }}
{{- end }}
