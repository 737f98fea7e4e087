{{- $metadata := include "sparkdag.metadata" (dict "root" . "labels" .Values.monitoring.labels) }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- $metadata | nindent 2 }}
spec:
  # The scrape job is then named "sparkdag".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "sparkdag.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - { port: metrics, path: /metrics }
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- $metadata | nindent 2 }}
spec: {{- .Files.Get "monitoring/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sparkdag.metadata" (dict "root" . "suffix" "-dashboard" "labels" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  sparkdag.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
