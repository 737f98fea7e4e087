{{- $worker := dict "root" . "accounts" (list (include "sparkdag.name" .)) "accountNamespace" .Release.Namespace }}
{{- $driver := .Values.jobs.serviceAccount }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sparkdag.metadata" (dict "root" .) | nindent 2 }}
  annotations: {{ toJson .Values.worker.serviceAccountAnnotations }}
{{- if .Values.worker.watchNodes }}
{{ include "sparkdag.grant" (merge (dict "role" "workerCluster") $worker) }}
{{- end }}
{{- range .Values.jobs.namespaces }}
{{ include "sparkdag.grant" (merge (dict "role" "worker" "namespace" .) $worker) }}
{{- $accounts := prepend $.Values.jobs.otherServiceAccounts $driver.name | uniq }}
{{ include "sparkdag.grant" (dict "root" $ "role" "driver" "namespace" . "accounts" $accounts "accountNamespace" .) }}
{{- if $driver.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $driver.name | quote }}
  namespace: {{ . | quote }}
  labels: {{- include "sparkdag.labels" $ | nindent 4 }}
  annotations: {{ toJson $driver.annotations }}
{{- end }}
{{- end }}
