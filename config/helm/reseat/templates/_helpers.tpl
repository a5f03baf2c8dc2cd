{{/* A cluster has one operator, so names do not vary with the release. */}}

{{- define "reseat.labels" -}}
app.kubernetes.io/name: reseat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "reseat.selector" -}}
app.kubernetes.io/name: reseat
app.kubernetes.io/component: operator
{{- end }}

{{/* A file that is linked in from the repository. Takes the root context and the name. */}}
{{- define "reseat.file" -}}
{{- $name := index . 1 }}
{{- (first .).Files.Get (print "files/" $name) | required (print "files/" $name " is a symbolic link that was not followed: use the packaged chart") }}
{{- end }}

{{/* Binds a role to the operator. Takes root, role (its kind), name, and namespace unless it is cluster-wide. */}}
{{- define "reseat.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "reseat.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .role }}, name: {{ .name | quote }}}
subjects:
  - {kind: ServiceAccount, name: reseat, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* Binds a ClusterRole wherever the operator may evict. Takes root and name. */}}
{{- define "reseat.podBindings" }}
{{- range .root.Values.onlyNamespaces }}
{{- include "reseat.binding" (dict "root" $.root "role" "ClusterRole" "name" $.name "namespace" .) }}
{{- else }}
{{- include "reseat.binding" (dict "root" .root "role" "ClusterRole" "name" .name) }}
{{- end }}
{{- end }}

{{/* The roles of one of the kustomize base's files, so that both installs grant the same. Takes root and file. */}}
{{- define "reseat.roles" }}
{{- $root := .root }}
{{- range regexSplit "(?m)^---$" (include "reseat.file" (list $root .file)) -1 }}
{{- $object := fromYaml . }}
{{- if has $object.kind (list "Role" "ClusterRole") }}
{{- $_ := set $object.metadata "labels" (merge (include "reseat.labels" $root | fromYaml) ($object.metadata.labels | default dict)) }}
{{- if eq $object.kind "Role" }}
{{- $_ := set $object.metadata "namespace" $root.Release.Namespace }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}

{{/* One of the components' admission policies, for the release's namespace. Takes root and file. */}}
{{- define "reseat.admissionPolicy" }}
{{- $root := .root }}
{{- range regexSplit "(?m)^---$" (include "reseat.file" (list $root .file) | replace "reseat-system" $root.Release.Namespace) -1 }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "labels" (include "reseat.labels" $root | fromYaml) }}
{{- if semverCompare "<1.30.0-0" $root.Capabilities.KubeVersion.Version }}
{{- $_ := set $object "apiVersion" "admissionregistration.k8s.io/v1beta1" }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
