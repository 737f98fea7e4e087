{{- if .Values.worker.enabled }}
{{- $worker := .Values.worker }}
{{- $temporal := .Values.temporal }}
{{- $tls := $temporal.tls }}
{{- $hasVolume := eq .Values.logs.store "volume" }}
{{- $isExclusive := and $hasVolume (eq .Values.logs.accessMode "ReadWriteOnce") }}
{{- $isShared := gt (int $worker.replicas) 1 }}
{{- if and $isExclusive $isShared }}
{{- fail "Workers cannot share a ReadWriteOnce volume for logs. Set logs.accessMode to ReadWriteMany, or logs.store to s3." }}
{{- end }}
{{- $repository := required "Set image.repository to your project's worker image." .Values.image.repository }}
{{- $tag := required "Set image.tag to your worker image's tag." .Values.image.tag }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "sparkdag.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ int $worker.replicas }}
  # Jobs keep running while no worker does, so the old one may go first and free its volume.
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: {{ ternary 0 1 $isExclusive }}, maxUnavailable: {{ ternary 1 0 $isExclusive }} }
  selector:
    matchLabels: {{- include "sparkdag.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sparkdag.labels" . | nindent 8 }}
      annotations: {{ toJson $worker.podAnnotations }}
    spec:
      serviceAccountName: {{ include "sparkdag.name" . }}
      # A Service named "temporal" would otherwise set TEMPORAL_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick $worker "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: worker
          image: {{ printf "%s:%s" $repository $tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          # The image's entrypoint is `sparkdag`.
          args: [worker, --listen, '0.0.0.0:9464']
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 10
          resources: {{ toJson $worker.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          envFrom: {{ toJson $worker.envFrom }}
          env:
            - name: TEMPORAL_ADDRESS
              value: {{ required "Set temporal.address to the host:port of Temporal's frontend." $temporal.address | quote }}
            - { name: TEMPORAL_NAMESPACE, value: {{ $temporal.namespace | quote }} }
            {{- if or $tls.enabled $tls.caSecret $tls.clientSecret $tls.serverName $temporal.apiKeySecret }}
            - { name: TEMPORAL_TLS, value: 'true' }
            {{- end }}
            {{- with $temporal.apiKeySecret }}
            - name: TEMPORAL_API_KEY
              valueFrom: { secretKeyRef: { name: {{ . | quote }}, key: api-key } }
            {{- end }}
            {{- if $tls.caSecret }}
            - { name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/temporal/ca/ca.crt }
            {{- end }}
            {{- if $tls.clientSecret }}
            - { name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/temporal/client/tls.crt }
            - { name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/temporal/client/tls.key }
            {{- end }}
            {{- with $tls.serverName }}
            - { name: TEMPORAL_TLS_SERVER_NAME, value: {{ . | quote }} }
            {{- end }}
            {{- with $worker.env }}{{ toYaml . | nindent 12 }}{{ end }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- if $hasVolume }}
            - { name: logs, mountPath: /app/.sparkdag/logs }
            {{- end }}
            {{- if $tls.caSecret }}
            - { name: temporal-ca, mountPath: /etc/temporal/ca, readOnly: true }
            {{- end }}
            {{- if $tls.clientSecret }}
            - { name: temporal-client, mountPath: /etc/temporal/client, readOnly: true }
            {{- end }}
            {{- with $worker.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        {{- if $hasVolume }}
        - name: logs
          persistentVolumeClaim:
            claimName: {{ .Values.logs.existingClaim | default (printf "%s-logs" (include "sparkdag.name" .)) | quote }}
        {{- end }}
        {{- with $tls.caSecret }}
        - name: temporal-ca
          secret: { secretName: {{ . | quote }}, items: [{ key: ca.crt, path: ca.crt }] }
        {{- end }}
        {{- with $tls.clientSecret }}
        - name: temporal-client
          secret: { secretName: {{ . | quote }}, defaultMode: 0440 }
        {{- end }}
        {{- with $worker.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if $isShared }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "sparkdag.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "sparkdag.selector" . | nindent 6 }}
{{- end }}
{{- end }}
