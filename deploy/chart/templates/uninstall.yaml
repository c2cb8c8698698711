# This hook ends every operation, so that no writers stay paused and no finalizer or admission policy is left behind.
# If an operation needs a person's decision, the hook fails and the release stays installed.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "drydock.name" $ }}-uninstall
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    metadata: {{- include "drydock.hookPod" (dict "root" . "component" "uninstall") | nindent 6 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "drydock.account" $ }}
      {{- include "drydock.pod" . | nindent 6 }}
      containers:
        - args:
            - uninstall
            - /etc/drydock/worker.yaml
            - {{ include "drydock.name" $ }}
            {{- if not .Values.temporal.address }}
            - --bundled-temporal
            {{- end }}
          {{- include "drydock.container" . | nindent 10 }}
      volumes:
        {{- include "drydock.volumes" . | nindent 8 }}
        - {name: ledger, emptyDir: {}}
{{- if not .Values.temporal.address }}
{{- $name := printf "%s-uninstall" (include "drydock.name" $) }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-weight" "-1" }}
{{- $_ := set $hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
---
# The Job reaches the bundled Temporal as people do, by a port-forward. It may do so only while the chart is uninstalled.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}, annotations: {{ toJson $hook }}}
rules:
  - {apiGroups: [""], resources: [pods/portforward], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}, annotations: {{ toJson $hook }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ include "drydock.account" $ }}, namespace: {{ quote .Release.Namespace }}}]
{{- end }}
