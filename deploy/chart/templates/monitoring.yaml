{{- $name := include "drydock.name" . }}
{{- $common := .Values.commonLabels | default dict }}
{{- if (.Values.podMonitor).enabled }}
{{- $labels := merge (dict) (.Values.podMonitor.labels | default dict) $common }}
{{- $endpoint := dict }}
{{- with .Values.podMonitor.interval }}{{ $_ := set $endpoint "interval" . }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: {{ $name }}, labels: {{ toJson $labels }}}
spec:
  selector:
    matchLabels: {{- include "drydock.selector" (dict "root" . "component" "worker") | nindent 6 }}
  podMetricsEndpoints: [{{ merge (dict "port" "metrics") $endpoint | toJson }}]
{{- $namespaces := list }}
{{- range .Values.targets }}{{ with .registry }}{{ $namespaces = append $namespaces .namespace }}{{ end }}{{ end }}
{{- with $namespaces }}
---
# A gate runs in the registry's own pod, which has no label of Drydock's. The name of its port tells it from other pods.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: {{ $name }}-gates, labels: {{ toJson $labels }}}
spec:
  namespaceSelector: {matchNames: {{ uniq . | toJson }}}
  selector: {}
  podMetricsEndpoints: [{{ merge (dict "port" "gate-metrics") $endpoint | toJson }}]
{{- end }}
{{- end }}

{{- if (.Values.prometheusRule).enabled }}
{{- $group := first (.Files.Get "alerts.yaml" | fromYaml).groups }}
{{- $without := .Values.prometheusRule.without | default list }}
{{- $known := list }}
{{- $rules := list }}
{{- range $group.rules }}
{{- $known = append $known .alert }}
{{- if not (has .alert $without) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- range $without }}
{{- if not (has . $known) }}
{{- fail (printf "prometheusRule.without: there is no alert %q; the alerts are %s" . (join ", " $known)) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: {{ $name }}, labels: {{ merge (dict) (.Values.prometheusRule.labels | default dict) $common | toJson }}}
spec:
  groups: {{- set $group "rules" $rules | list | toYaml | nindent 4 }}
{{- end }}
