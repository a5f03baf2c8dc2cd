{{- /*
Helm deletes the operator's roles before its pod has stopped, so the operator cannot undo its own moves. This Job does that first.
The command makes the pause itself, since Helm would delete a hook's ConfigMap while the operator still runs.

Whatever applies the output of `helm template` as it is would run the Job at once, and pause the new installation for good.
So Auto needs a Helm that talks to the cluster, which is when `lookup` finds something.
*/}}
{{- $mode := .Values.uninstallHook | default "Auto" }}
{{- if and (or .Values.surge .Values.nomination .Values.interception .Values.steering) (ne $mode "Never") }}
{{- if or (eq $mode "Always") (lookup "v1" "Namespace" "" "kube-system") }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "reseat.fullname" . }}-undo
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "reseat.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  # Ends a pod that cannot start, within the five minutes that Helm and Flux wait.
  activeDeadlineSeconds: 270
  # A failed Job stays for its log.
  ttlSecondsAfterFinished: 3600
  template:
    {{- /* Another component than the operator's, so that no Service or budget selects the pod. */}}
    {{- $labels := set (include "reseat.selector" . | fromYaml) "app.kubernetes.io/component" "uninstall" }}
    metadata: {{- include "reseat.podMetadata" (list . $labels) | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "reseat.podSettings" . | nindent 6 }}
      {{- /* An anti-affinity that spreads the replicas could leave this pod no node. */}}
      {{- with (.Values.affinity).nodeAffinity }}
      affinity: {{ dict "nodeAffinity" . | toJson }}
      {{- end }}
      containers:
        - name: reseat
          {{- include "reseat.containerSettings" . | nindent 10 }}
          args:
            - undo
            - --before-removing={{ include "reseat.fullname" . }}
            - --operator-namespace={{ .Release.Namespace }}
            - --timeout=2m
            {{- with .Values.onlyNamespaces }}
            - {{ print "--only-namespaces=" (join "," .) | quote }}
            {{- end }}
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
{{- end }}
{{- end }}
