{{- $name := printf "%s-check" (include "drydock.name" $) }}
{{- $hook := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $_ := set $hook "helm.sh/hook-output-log-policy" "hook-failed" }}
# This hook has the new image read the new configuration. If it cannot, the upgrade stops, and the old worker keeps running.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "-1") $hook | toJson }}
data:
  worker.yaml: |
    {{- include "drydock.config" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations: {{ toJson $hook }}
spec:
  backoffLimit: 0
  # A pod whose image or Secret does not exist would wait for ever.
  activeDeadlineSeconds: 280
  ttlSecondsAfterFinished: 86400
  template:
    metadata: {{- include "drydock.hookPod" (dict "root" . "component" "check") | nindent 6 }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      {{- /* An account of the user's may bring the secrets for pulling the image. The chart's own may not exist yet. */}}
      {{- if eq (toJson (.Values.serviceAccount).create) "false" }}
      serviceAccountName: {{ include "drydock.account" $ }}
      {{- end }}
      {{- include "drydock.pod" . | nindent 6 }}
      containers:
        - name: check
          image: {{ quote .Values.image }}
          command: [/usr/local/bin/drydock, config, check, /etc/drydock/worker.yaml]
          {{- include "drydock.confined" . | nindent 10 }}
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/drydock, readOnly: true}
            - {name: secrets, mountPath: /etc/secrets, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- /* Argo CD renders every sync as an installation, and runs this hook before it creates any Secret. */}}
        {{- if .Release.IsUpgrade }}
        {{- include "drydock.secrets" . | nindent 8 }}
        {{- else }}
        - {name: secrets, emptyDir: {}}
        {{- end }}
