{{/* Turns the manifests in files/ into the release's objects, so that the chart and kustomize install the same. */}}

{{/* A file that `make chart` copied from the repository. Takes the root context and the name. */}}
{{- define "reseat.file" -}}
{{- $name := index . 1 }}
{{- (first .).Files.Get (print "files/" $name) | required (print "files/" $name " is missing: run make chart") }}
{{- end }}

{{/* Binds a role to the operator. Takes root, role (its kind), name as in config/, and namespace unless it is cluster-wide. */}}
{{- define "reseat.binding" }}
{{- $name := include "reseat.roleName" (dict "root" .root "kind" .role "name" .name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ quote $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "reseat.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .role }}, name: {{ quote $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "reseat.serviceAccountName" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* Binds a ClusterRole wherever the operator may evict. Takes root and name. */}}
{{- define "reseat.podBindings" }}
{{- range .root.Values.onlyNamespaces }}
{{- include "reseat.binding" (dict "root" $.root "role" "ClusterRole" "name" $.name "namespace" .) }}
{{- else }}
{{- include "reseat.binding" (dict "root" .root "role" "ClusterRole" "name" .name) }}
{{- end }}
{{- end }}

{{/* The roles of one file. Their resourceNames stay, since the operator fixes those. Takes root and file. */}}
{{- define "reseat.roles" }}
{{- $root := .root }}
{{- range regexSplit "(?m)^---$" (include "reseat.file" (list $root .file)) -1 }}
{{- $object := fromYaml . }}
{{- if has $object.kind (list "Role" "ClusterRole") }}
{{- $_ := set $object.metadata "name" (include "reseat.roleName" (dict "root" $root "kind" $object.kind "name" $object.metadata.name)) }}
{{- $_ := set $object.metadata "labels" (include "reseat.labelsWith" (list $root $object.metadata.labels) | fromYaml) }}
{{- if eq $object.kind "Role" }}
{{- $_ := set $object.metadata "namespace" $root.Release.Namespace }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}

{{/* An admission policy and its binding, for the release's account and Service. Takes root and file. */}}
{{- define "reseat.admissionPolicy" }}
{{- $root := .root }}
{{- $text := include "reseat.file" (list $root .file)
  | replace ":reseat-system:reseat'" (printf ":%s:%s'" $root.Release.Namespace (include "reseat.serviceAccountName" $root))
  | replace "namespace == 'reseat-system'" (printf "namespace == '%s'" $root.Release.Namespace)
  | replace "name == 'reseat-webhook'" (printf "name == '%s-webhook'" (include "reseat.fullname" $root))
}}
{{- range regexSplit "(?m)^---$" $text -1 }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "name" (include "reseat.rename" (list $root $object.metadata.name)) }}
{{- $_ := set $object.metadata "labels" (include "reseat.labels" $root | fromYaml) }}
{{- with $object.spec.policyName }}
{{- $_ := set $object.spec "policyName" (include "reseat.rename" (list $root .)) }}
{{- end }}
{{- if semverCompare "<1.30.0-0" $root.Capabilities.KubeVersion.Version }}
{{- $_ := set $object "apiVersion" "admissionregistration.k8s.io/v1beta1" }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
