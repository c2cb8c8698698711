{{- $sqlite := not .Values.ledger.postgres.secret }}
{{- if and $sqlite (gt (int .Values.replicas) 1) }}
{{- fail "several workers cannot share SQLite; set ledger.postgres.secret, or replicas to 1" }}
{{- end }}
{{- $selector := include "drydock.selector" (dict "root" . "component" "worker") }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  worker.yaml: |
    {{- include "drydock.config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- $selector | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $sqlite }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
      annotations:
        checksum/config: {{ include "drydock.config" . | sha256sum }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: {{ .Release.Name }}
      {{- include "drydock.pod" . | nindent 6 }}
      # Workers go to different nodes if they can, so that the loss of one node leaves some of them running.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      containers:
        - args: [worker, --config, /etc/drydock/worker.yaml]
          {{- include "drydock.container" . | nindent 10 }}
          ports: [{name: metrics, containerPort: 8080}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 3, timeoutSeconds: 5}
      volumes:
        {{- include "drydock.volumes" . | nindent 8 }}
        {{- if $sqlite }}
        - {name: ledger, persistentVolumeClaim: {claimName: {{ .Release.Name }}-ledger}}
        {{- else }}
        - {name: ledger, emptyDir: {}}
        {{- end }}
{{- if $sqlite }}
---
{{ include "drydock.claim" (dict "name" (printf "%s-ledger" .Release.Name) "volume" .Values.ledger.volume) }}
{{- end }}
