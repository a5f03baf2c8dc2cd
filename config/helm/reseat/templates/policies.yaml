{{- with include "reseat.policies" . | fromJson }}
{{- $schemas := dict }}
{{- range regexSplit "(?m)^---$" (include "reseat.file" (list $ "crds.yaml")) -1 }}
{{- with fromYaml . }}
{{- $_ := set $schemas .spec.names.kind (first .spec.versions).schema.openAPIV3Schema.properties.spec }}
{{- end }}
{{- end }}
{{- $byHooks := include "reseat.policiesNeedHooks" $ }}
{{- range . }}
{{- $path := ternary (print "namespacedPolicies." .metadata.namespace) "clusterPolicies" (hasKey .metadata "namespace") }}
{{- include "reseat.refuseUnknownKeys" (dict "value" .spec "schema" (get $schemas .kind) "path" (print $path "." .metadata.name ".spec")) }}
{{- if not $byHooks }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
