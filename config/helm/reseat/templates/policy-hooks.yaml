{{- /*
Helm refuses a release that has both a CRD and an object of its kind, unless the cluster serves that kind already. So the
revision that brings the CRDs creates its policies by hooks, and the next one adopts them as ordinary objects.
Helm does not track what a hook made. A ConfigMap, which only that one revision has, lists them for the next.
*/}}
{{- $policies := include "reseat.policies" . | fromJson }}
{{- $record := "reseat-first-policies" }}

{{- if include "reseat.policiesNeedHooks" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $record }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
data:
  policies: {{ keys $policies | sortAlpha | join " " | quote }}
{{- range $id, $policy := $policies }}
{{- $annotations := include "reseat.adoptableHook" (list $ "post-install,post-upgrade,post-rollback") | fromYaml }}
{{- $_ := set $annotations "reseat.dev/values-checksum" (include "reseat.policyChecksum" $policy) }}
---
{{ mergeOverwrite $policy (dict "metadata" (dict "annotations" $annotations)) | toYaml }}
{{- include "reseat.deletePolicy" (list "post-delete" $id) }}
{{- end }}

{{- else if .Release.IsUpgrade }}
{{- range lookup "v1" "ConfigMap" .Release.Namespace $record | dig "data" "policies" "" | splitList " " | compact }}
{{- $id := split "/" . }}
{{- $live := $.Capabilities.APIVersions.Has (print "reseat.dev/v1alpha1/" $id._0) }}
{{- if $live }}{{ $live = lookup "reseat.dev/v1alpha1" $id._0 $id._1 $id._2 }}{{ end }}
{{- $annotations := dig "metadata" "annotations" dict ($live | default dict) }}
{{- if eq (get $annotations "meta.helm.sh/release-name") $.Release.Name }}
{{- $wanted := get $policies . }}
{{- /*
A changed policy is deleted too, and so made anew. Helm leaves a custom resource as it is while adopting it,
unless it applies server-side, and a template cannot tell whether it does.
*/}}
{{- if not (and $wanted (eq (include "reseat.policyChecksum" $wanted) (get $annotations "reseat.dev/values-checksum"))) }}
{{- include "reseat.deletePolicy" (list "pre-upgrade" .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
