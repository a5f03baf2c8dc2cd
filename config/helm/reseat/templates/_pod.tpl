{{/* What the operator's pods and the uninstall hook's have in common, and the operator's ports. */}}

{{/* Takes the root context and the labels that win over the user's. */}}
{{- define "reseat.podMetadata" -}}
{{- $values := (first .).Values -}}
labels: {{- mergeOverwrite dict ($values.commonLabels | default dict) ($values.podLabels | default dict) (last .) | toYaml | nindent 2 }}
{{- /* Policies move the operator only to vacate its node, and then last. They never move the hook. */}}
{{- $isOperator := eq (index (last .) "app.kubernetes.io/component") "operator" }}
{{- $own := ternary (dict "reseat.dev/operator" "true") (dict "descheduler.alpha.kubernetes.io/evict" "false") $isOperator }}
annotations: {{- merge $own $values.podAnnotations | toYaml | nindent 2 }}
{{- end }}

{{/* Both security contexts repeat their defaults, which `helm upgrade --reuse-values` from 0.2.0 does not read. */}}
{{- define "reseat.podSettings" -}}
serviceAccountName: {{ include "reseat.serviceAccountName" . | quote }}
{{- range $field := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with index $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
securityContext: {{ .Values.podSecurityContext | default (fromYaml "{runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}") | toJson }}
{{- end }}

{{- define "reseat.containerSettings" -}}
{{- with .Values.image }}
{{- /* A digest may be of any version, so it gets no default tag. */}}
{{- $tag := .tag | default (ternary $.Chart.AppVersion "" (empty .digest)) -}}
image: "{{ .repository }}{{ with $tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end }}"
{{- end }}
{{- with .Values.image.pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
resources: {{ toJson .Values.resources }}
securityContext: {{ .Values.securityContext | default (fromYaml "{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}") | toJson }}
{{- end }}

{{/* On a node, other programs often have 8080 and 9443. The defaults there lie below the range of node ports. */}}
{{- define "reseat.httpPort" -}}
{{ (.Values.ports).http | default (ternary 8080 28080 (empty .Values.hostNetwork)) | int }}
{{- end }}

{{- define "reseat.webhookPort" -}}
{{- $port := (.Values.ports).webhook | default (ternary 9443 29443 (empty .Values.hostNetwork)) | int | toString }}
{{- if eq $port (include "reseat.httpPort" .) }}{{ fail "ports.http and ports.webhook must differ" }}{{ end }}
{{- $port }}
{{- end }}
