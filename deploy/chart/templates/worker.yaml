{{- $sqlite := not .Values.ledger.postgres.secret }}
{{- if and $sqlite (gt (int .Values.replicas) 1) }}
{{- fail "several workers cannot share SQLite; set ledger.postgres.secret, or replicas to 1" }}
{{- end }}
{{- $bundled := not .Values.temporal.address }}
{{- if or $sqlite $bundled }}{{ include "drydock.checkStrategy" . }}{{ end }}
{{- if and $sqlite $bundled }}{{ include "drydock.checkVolumes" . }}{{ end }}
{{- $selector := include "drydock.selector" (dict "root" . "component" "worker") }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ include "drydock.name" $ }}}
data:
  worker.yaml: |
    {{- include "drydock.config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "drydock.name" $ }}
  labels: {{ include "drydock.labels" (dict "root" . "component" "worker") }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if or $sqlite $bundled }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{ include "drydock.labels" (dict "root" . "component" "worker" "more" .Values.podLabels) }}
      {{- $own := dict "checksum/config" (include "drydock.config" . | sha256sum) "prometheus.io/scrape" "true" "prometheus.io/port" "8080" }}
      {{- $_ := set $own "kubectl.kubernetes.io/default-container" "drydock" }}
      annotations: {{ include "drydock.over" (list $own .Values.podAnnotations) }}
    spec:
      serviceAccountName: {{ include "drydock.account" $ }}
      {{- include "drydock.pod" . | nindent 6 }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson . }}
      {{- else }}
      # Workers go to different nodes if they can, so that the loss of one node leaves some of them running.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      {{- end }}
      {{- if $bundled }}
      initContainers:
        - {{- include "drydock.temporal" . | nindent 10 }}
      {{- end }}
      containers:
        - args: [worker, --config, /etc/drydock/worker.yaml]
          {{- include "drydock.container" . | nindent 10 }}
          ports: [{name: metrics, containerPort: 8080}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 3, timeoutSeconds: 5}
      volumes:
        {{- include "drydock.volumes" . | nindent 8 }}
        {{- if $bundled }}
        - {name: temporal, persistentVolumeClaim: {claimName: {{ include "drydock.name" $ }}-temporal}}
        - {name: temporal-tmp, emptyDir: {}}
        {{- end }}
        {{- if $sqlite }}
        - {name: ledger, persistentVolumeClaim: {claimName: {{ include "drydock.name" $ }}-ledger}}
        {{- else }}
        - {name: ledger, emptyDir: {}}
        {{- end }}
{{- if $sqlite }}
---
{{ include "drydock.claim" (dict "name" (printf "%s-ledger" (include "drydock.name" $)) "volume" .Values.ledger.volume) }}
{{- end }}
