{{- define "drydock.name" -}}
{{ .Values.fullnameOverride | default (list .Release.Name .Values.nameOverride | compact | join "-") }}
{{- end }}

{{- define "drydock.account" -}}
{{- /* Here and elsewhere, a value may be missing after "helm upgrade --reuse-values". */ -}}
{{ (.Values.serviceAccount).name | default (include "drydock.name" .) }}
{{- end }}

{{/* The labels of a pod or a Deployment. The user's cannot replace those by which the chart selects its pods. */}}
{{- define "drydock.labels" -}}
{{ merge (include "drydock.selector" . | fromYaml) (.more | default dict) (.root.Values.commonLabels | default dict) | toJson }}
{{- end }}

{{- define "drydock.selector" -}}
app.kubernetes.io/name: drydock
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/* The next two templates hold the pod and container settings that the restricted Pod Security level requires. */}}
{{- define "drydock.pod" -}}
enableServiceLinks: false
{{- $security := dict "runAsNonRoot" true "fsGroupChangePolicy" "OnRootMismatch" "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- /* OpenShift rejects a user or group outside the namespace's range, and fills in its own. */}}
{{- if not (or .Values.openshift (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
{{- $security = merge $security (dict "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532) }}
{{- end }}
securityContext: {{ include "drydock.over" (list $security .Values.podSecurityContext) }}
priorityClassName: {{ toJson .Values.priorityClassName }}
affinity: {{ toJson .Values.affinity }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "drydock.confined" -}}
{{- $security := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) -}}
securityContext: {{ include "drydock.over" (list $security .Values.securityContext) }}
{{- with .Values.imagePullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
{{- end }}

{{/* Lays the second mapping over the first. Unlike with "merge", false and 0 count as values. */}}
{{- define "drydock.over" -}}
{{- $all := first . }}
{{- range $field, $value := last . }}{{ $_ := set $all $field $value }}{{ end }}
{{- toJson $all }}
{{- end }}

{{- define "drydock.claim" -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .name }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- if kindIs "string" .volume.storageClass }}
  storageClassName: {{ quote .volume.storageClass }}
  {{- end }}
  resources: {requests: {storage: {{ quote .volume.size }}}}
{{- end }}

{{- define "drydock.config" -}}
{{- $image := required "set image to an image built from this checkout's Dockerfile" .Values.image }}
{{- $config := dict "image" $image "listen" ":8080" "targets" .Values.targets }}
{{- if .Values.apps }}{{ $_ := set $config "apps" .Values.apps }}{{ end }}
{{- if .Values.ledger.postgres.secret }}
{{- $_ := set $config "ledger" (dict "postgres" (dict "file" "/etc/secrets/ledger")) }}
{{- else }}
{{- $_ := set $config "ledger" (dict "sqlite" "/var/lib/drydock/ledger.db") }}
{{- end }}
{{- with .Values.ledger.keepFor }}{{ $_ := set $config.ledger "keepFor" . }}{{ end }}
{{- if .Values.kubeconfigSecret }}{{ $_ := set $config "otherClusters" "/etc/secrets/kubeconfig" }}{{ end }}
{{- if .Values.webhookSecret }}
{{- $_ := set $config "webhook" (dict "url" (dict "file" "/etc/secrets/webhook-url") "secret" (dict "file" "/etc/secrets/webhook-secret")) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* The metadata of a hook's pod. A service mesh's sidecar would keep its Job from ending. */}}
{{- define "drydock.hookPod" -}}
{{- $labels := merge (dict "sidecar.istio.io/inject" "false") (.root.Values.podLabels | default dict) -}}
labels: {{ include "drydock.labels" (dict "root" .root "component" .component "more" $labels) }}
annotations: {{ merge (dict "linkerd.io/inject" "disabled") (.root.Values.podAnnotations | default dict) | toJson }}
{{- end }}

{{/* The container of the worker and of the uninstall hook. Each of them adds its own args. */}}
{{- define "drydock.container" -}}
{{- $temporal := .Values.temporal -}}
name: drydock
image: {{ quote .Values.image }}
command: [/usr/local/bin/drydock]
{{ include "drydock.confined" . }}
resources: {{ toJson .Values.resources }}
env:
  - {name: DRYDOCK_NAMESPACE, value: {{ quote .Release.Namespace }}}
  {{- with .Values.clusterName }}
  - {name: DRYDOCK_CLUSTER_NAME, value: {{ quote . }}}
  {{- end }}
  - {name: DRYDOCK_TASK_QUEUE, value: {{ quote .Values.taskQueue }}}
  - {name: DRYDOCK_LOG_LEVEL, value: {{ quote .Values.logLevel }}}
  - {name: TEMPORAL_ADDRESS, value: {{ $temporal.address | default "127.0.0.1:7233" | quote }}}
  - {name: TEMPORAL_NAMESPACE, value: {{ quote $temporal.namespace }}}
  {{- if $temporal.tls.enabled }}
  - {name: TEMPORAL_TLS, value: "true"}
  {{- end }}
  {{- with $temporal.tls.serverName }}
  - {name: TEMPORAL_TLS_SERVER_NAME, value: {{ quote . }}}
  {{- end }}
  {{- if $temporal.tls.clientSecret }}
  - {name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/secrets/tls.crt}
  - {name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/secrets/tls.key}
  {{- end }}
  {{- if $temporal.tls.caSecret }}
  - {name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/secrets/ca.crt}
  {{- end }}
  {{- with $temporal.apiKey.secret }}
  - {name: TEMPORAL_API_KEY, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: {{ quote $temporal.apiKey.key }}}}}
  {{- end }}
  {{- range .Values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
envFrom: {{ toJson .Values.extraEnvFrom }}
volumeMounts:
  - {name: config, mountPath: /etc/drydock, readOnly: true}
  - {name: secrets, mountPath: /etc/secrets, readOnly: true}
  - {name: ledger, mountPath: /var/lib/drydock}
  - {name: tmp, mountPath: /tmp}
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "drydock.volumes" -}}
- {name: config, configMap: {name: {{ include "drydock.name" $ }}}}
- {name: tmp, emptyDir: {}}
{{- range .Values.extraVolumes }}
- {{ toJson . }}
{{- end }}
{{ include "drydock.secrets" . }}
{{- end }}

{{- define "drydock.secrets" -}}
- name: secrets
  projected:
    sources:
      {{- with .Values.ledger.postgres.secret }}
      - secret: {name: {{ quote . }}, items: [{key: {{ quote $.Values.ledger.postgres.key }}, path: ledger}]}
      {{- end }}
      {{- with .Values.webhookSecret }}
      - secret: {name: {{ quote . }}, items: [{key: url, path: webhook-url}, {key: secret, path: webhook-secret}]}
      {{- end }}
      {{- with .Values.temporal.tls.clientSecret }}
      - secret: {name: {{ quote . }}, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}
      {{- end }}
      {{- with .Values.temporal.tls.caSecret }}
      - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
      {{- end }}
      {{- with .Values.kubeconfigSecret }}
      - secret: {name: {{ quote . }}, items: [{key: config, path: kubeconfig}]}
      {{- end }}
{{- end }}
