{{- range $namespace := .Values.jobs.namespaces }}
{{- if and $.Values.jobs.createNamespaces (ne $namespace $.Release.Namespace) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace | quote }}
  labels: {{- include "sparkdag.labels" $ | nindent 4 }}
  annotations: { helm.sh/resource-policy: keep }
{{- end }}
{{- with $.Values.jobs.quota }}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ include "sparkdag.sharedName" $ }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "sparkdag.labels" $ | nindent 4 }}
spec:
  hard: {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}
{{- with .Values.jobs.priorityClass }}
{{- if .create }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ .name | quote }}
  labels: {{- include "sparkdag.labels" $ | nindent 4 }}
value: {{ int .value }}
description: Spark drivers, whose loss costs a whole attempt.
{{- end }}
{{- end }}
