{{- /* Templates, since Helm never upgrades what lies in a chart's crds/. */}}
{{- if .Values.crds.install }}
{{- $byHooks := include "reseat.policiesNeedHooks" . }}
{{- range regexSplit "(?m)^---$" (include "reseat.file" (list . "crds.yaml")) -1 }}
{{- with fromYaml . }}
{{- $_ := set .metadata "labels" (include "reseat.labels" $ | fromYaml) }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- /*
A new CRD takes a moment to be served, and Helm waits for that only with --wait. So these go before the rest of the
release when the hooks of policy-hooks.yaml follow it.
*/}}
{{- if and $byHooks (hasSuffix "Policy" .spec.names.kind) (not (lookup .apiVersion .kind "" .metadata.name)) }}
{{- $_ := merge .metadata.annotations (include "reseat.adoptableHook" (list $ "pre-install,pre-upgrade") | fromYaml) }}
{{- end }}
{{- if and (hasSuffix "Run" .spec.names.kind) (semverCompare ">=1.31.0-0" $.Capabilities.KubeVersion.Version) }}
{{- $fields := list (dict "jsonPath" ".spec.policyRef.name") (dict "jsonPath" ".status.phase") }}
{{- $_ := set (first .spec.versions) "selectableFields" $fields }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
