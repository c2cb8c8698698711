# This hook ends every operation, so that no writers stay paused and no finalizer or admission policy is left behind.
# If an operation needs a person's decision, the hook fails and the release stays installed.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-uninstall
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "drydock.selector" (dict "root" . "component" "uninstall") | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .Release.Name }}
      {{- include "drydock.pod" . | nindent 6 }}
      containers:
        - args: [uninstall, /etc/drydock/worker.yaml, {{ .Release.Name }}]
          {{- include "drydock.container" . | nindent 10 }}
      volumes:
        {{- include "drydock.volumes" . | nindent 8 }}
        - {name: ledger, emptyDir: {}}
