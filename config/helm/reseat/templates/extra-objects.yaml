{{- range $key, $entry := .Values.extraObjects }}
{{- $text := $entry }}
{{- if not (kindIs "string" $entry) }}{{ $text = toYaml $entry }}{{ end }}
{{- range regexSplit "(?m)^---[ \t]*$" (tpl $text $) -1 }}
{{- with fromYaml . }}
{{- if not (and .kind .metadata) }}{{ fail (printf "extraObjects[%v]: %s" $key (.Error | default "an object needs a kind and metadata")) }}{{ end }}
{{- /* The object's own labels win over all, since it may belong to another application. */}}
{{- $_ := set .metadata "labels" (mergeOverwrite (include "reseat.labels" $ | fromYaml) (.metadata.labels | default dict)) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
