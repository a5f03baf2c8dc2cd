{{/* The policies in the values, as a map from Kind/namespace/name to the object. */}}
{{- define "reseat.policies" }}
{{- $policies := dict }}
{{- /* The cluster's go under the empty namespace. */}}
{{- range $namespace, $named := set (deepCopy (.Values.namespacedPolicies | default dict)) "" .Values.clusterPolicies }}
{{- $kind := ternary "ClusterDeschedulingPolicy" "DeschedulingPolicy" (empty $namespace) }}
{{- range $name, $policy := $named }}
{{- /* A later values file removes a policy with null. */}}
{{- if $policy }}
{{- $metadata := dict "name" $name "labels" (include "reseat.labelsWith" (list $ $policy.labels) | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with $policy.annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
{{- $object := dict "apiVersion" "reseat.dev/v1alpha1" "kind" $kind "metadata" $metadata "spec" $policy.spec }}
{{- $_ := set $policies (join "/" (list $kind $namespace $name)) $object }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $policies }}
{{- end }}

{{/*
Not empty if there are policies for a cluster that gets their CRDs only with this revision; see policy-hooks.yaml.
`lookup` finds nothing under `helm template`, and so under Argo CD, which orders CRDs and their objects itself.
*/}}
{{- define "reseat.policiesNeedHooks" }}
{{- $served := .Capabilities.APIVersions }}
{{- if not (and ($served.Has "reseat.dev/v1alpha1/ClusterDeschedulingPolicy") ($served.Has "reseat.dev/v1alpha1/DeschedulingPolicy")) }}
{{- if and .Values.crds.install (include "reseat.policies" . | fromJson) }}
{{- if lookup "v1" "Namespace" "" "kube-system" }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The annotations of a hook whose object the next revision adopts. Takes the root context and the events. */}}
{{- define "reseat.adoptableHook" -}}
helm.sh/hook: {{ last . }}
meta.helm.sh/release-name: {{ (first .).Release.Name | quote }}
meta.helm.sh/release-namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/*
Fails on a key that the CRD does not have. Takes value, schema and path.
Helm 3 lets the API server drop such a key, so a misspelt `mode: DryRun` would leave a policy that evicts.
*/}}
{{- define "reseat.refuseUnknownKeys" }}
{{- if and (kindIs "map" .value) .schema.properties }}
{{- range $key, $child := .value }}
{{- $path := print $.path "." $key }}
{{- $schema := get $.schema.properties $key | required (printf "%s: unknown key; expected one of %s" $path (keys $.schema.properties | sortAlpha | join ", ")) }}
{{- include "reseat.refuseUnknownKeys" (dict "value" $child "schema" $schema "path" $path) }}
{{- end }}
{{- else if and (kindIs "slice" .value) .schema.items }}
{{- range $index, $item := .value }}
{{- include "reseat.refuseUnknownKeys" (dict "value" $item "schema" $.schema.items "path" (printf "%s[%d]" $.path $index)) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Changes with all that the values say about a policy, but not with the chart's version. Takes the object. */}}
{{- define "reseat.policyChecksum" }}
{{- list .spec .metadata.annotations (omit .metadata.labels "app.kubernetes.io/version") | toJson | sha256sum }}
{{- end }}

{{/*
A hook that deletes a policy. Takes the event and Kind/namespace/name.
Helm deletes what has the hook's name, creates the hook, and deletes that too. So it is a policy that does nothing.
*/}}
{{- define "reseat.deletePolicy" }}
{{- $id := split "/" (last .) }}
---
apiVersion: reseat.dev/v1alpha1
kind: {{ $id._0 }}
metadata:
  name: {{ quote $id._2 }}
  {{- with $id._1 }}
  namespace: {{ quote . }}
  {{- end }}
  annotations:
    helm.sh/hook: {{ first . }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec: {suspend: true, mode: DryRun, strategies: [removeDuplicates: {}]}
{{- end }}
