{{- define "sparkdag.name" -}}
{{- if contains "sparkdag" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-sparkdag{{ end -}}
{{- end }}

{{/* For objects outside the release's namespace, where a release of the same name may have its own. */}}
{{- define "sparkdag.sharedName" -}}
{{ include "sparkdag.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "sparkdag.selector" -}}
app.kubernetes.io/name: sparkdag
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sparkdag.labels" -}}
{{ include "sparkdag.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes the root, and optionally a suffix and more labels. */}}
{{- define "sparkdag.metadata" -}}
name: {{ include "sparkdag.name" .root }}{{ .suffix }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "sparkdag.labels" .root | nindent 2 }}
  {{- with .labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* A Role and its binding, or without a namespace a ClusterRole. `role` is a key of permissions.yaml. */}}
{{- define "sparkdag.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
{{- $name := printf "%s.%s" (include "sparkdag.sharedName" .root) (kebabcase .role) }}
{{- $metadata := dict "name" $name "labels" (include "sparkdag.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- index (.root.Files.Get "permissions.yaml" | fromYaml) .role | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name | quote }} }
subjects:
  {{- range .accounts }}
  - { kind: ServiceAccount, name: {{ . | quote }}, namespace: {{ $.accountNamespace | quote }} }
  {{- end }}
{{- end }}
