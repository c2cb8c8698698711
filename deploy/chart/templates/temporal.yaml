{{- /*
The bundled Temporal is a sidecar of the worker. It has no login, and --ip binds its internal ports too, so it listens on
loopback unless the values let other pods in. People come in by "kubectl port-forward", which Kubernetes authorizes.
*/}}
{{- define "drydock.temporal" -}}
{{- $bundled := .Values.temporal.bundled -}}
name: temporal
restartPolicy: Always
image: {{ quote $bundled.image }}
command: [temporal, server, start-dev]
args:
  - --ip={{ if $bundled.allowFrom }}0.0.0.0{{ else }}127.0.0.1{{ end }}
  - --db-filename=/data/temporal.db
  - --namespace={{ .Values.temporal.namespace }}
  - --log-level=warn
  - --dynamic-config-value=history.transferProcessorMaxPollRPS=1000
env: [{name: HOME, value: /tmp}, {name: USER, value: temporal}]
{{ include "drydock.confined" . }}
resources: {{ toJson $bundled.resources }}
volumeMounts:
  - {name: temporal, mountPath: /data}
  - {name: temporal-tmp, mountPath: /tmp}
  # Kubernetes gives the worker's token only to containers that have nothing mounted here.
  - {name: temporal-tmp, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end }}

{{- if not .Values.temporal.address }}
{{- $name := printf "%s-temporal" (include "drydock.name" $) }}
{{- $bundled := .Values.temporal.bundled }}
{{- $selector := include "drydock.selector" (dict "root" . "component" "worker") }}
{{- if gt (int .Values.replicas) 1 }}
{{- fail "several workers cannot share the bundled Temporal, which runs in the worker's pod; set temporal.address, or replicas to 1" }}
{{- end }}
{{- if and $bundled.allowFrom (not $bundled.trustNetworkPolicy) }}
{{- fail (print "temporal.bundled.allowFrom opens Temporal, which has no login, to every pod unless the cluster enforces NetworkPolicies; "
  "if yours does, set temporal.bundled.trustNetworkPolicy=true, and otherwise remove allowFrom or set temporal.address") }}
{{- end }}
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {{- $selector | nindent 4 }}
  publishNotReadyAddresses: true
  ports: [{name: grpc, port: 7233}, {name: ui, port: 8233}]
---
{{ include "drydock.claim" (dict "name" $name "volume" $bundled.volume) }}
{{- with $bundled.allowFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ $name }}}
spec:
  podSelector:
    matchLabels: {{- $selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
    - ports: [{port: 7233}, {port: 8233}]
      from: {{ toJson . }}
{{- end }}
{{- end }}
