{{- with .Values.logs }}
{{- if and $.Values.worker.enabled (eq .store "volume") (not .existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "sparkdag.metadata" (dict "root" $ "suffix" "-logs") | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [{{ .accessMode }}]
  {{- with .storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: { storage: {{ .size | quote }} }
{{- end }}
{{- end }}
