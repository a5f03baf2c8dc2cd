{{- /* Templates, since Helm never upgrades what lies in a chart's crds/. */}}
{{- if .Values.crds.install }}
{{- range regexSplit "(?m)^---$" (include "reseat.file" (list . "crds.yaml")) -1 }}
{{- with fromYaml . }}
{{- $_ := set .metadata "labels" (include "reseat.labels" $ | fromYaml) }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- if and (hasSuffix "Run" .spec.names.kind) (semverCompare ">=1.31.0-0" $.Capabilities.KubeVersion.Version) }}
{{- $fields := list (dict "jsonPath" ".spec.policyRef.name") (dict "jsonPath" ".status.phase") }}
{{- $_ := set (first .spec.versions) "selectableFields" $fields }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
