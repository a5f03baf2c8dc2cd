{{- /* Templates, since Helm never upgrades what lies in a chart's crds/. */}}
{{- if .Values.crds.install }}
{{- range regexSplit "(?m)^---$" (include "reseat.file" (list . "crds.yaml")) -1 }}
{{- with fromYaml . }}
{{- $_ := set .metadata "labels" (include "reseat.labels" $ | fromYaml) }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
