{{- /* What surge and nomination need. */}}
{{- if .Values.surge }}
{{- include "reseat.roles" (dict "root" . "file" "surge-rbac.yaml") }}
{{- include "reseat.podBindings" (dict "root" . "name" "reseat-surge") }}
{{- end }}

{{- if .Values.nomination }}
{{- include "reseat.roles" (dict "root" . "file" "nomination-rbac.yaml") }}
{{- include "reseat.podBindings" (dict "root" . "name" "reseat-nominate") }}
{{- include "reseat.binding" (dict "root" . "role" "ClusterRole" "name" "reseat-webhook") }}
---
apiVersion: v1
kind: Service
metadata:
  name: reseat-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
spec:
  selector: {{- include "reseat.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: 9443
      targetPort: webhook
{{- end }}

{{- if and (or .Values.surge .Values.nomination) .Values.admissionPolicy }}
{{- $policy := include "reseat.file" (list . "admission.yaml") | replace ":reseat-system:" (print ":" .Release.Namespace ":") }}
{{- range regexSplit "(?m)^---$" $policy -1 }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "labels" (include "reseat.labels" $ | fromYaml) }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
