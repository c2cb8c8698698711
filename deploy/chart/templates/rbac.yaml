{{- /* $grants maps each file of rbac/ to the namespaces in which its rules are granted. */}}
{{- $grants := dict }}
{{- range $name, $target := .Values.targets }}
{{- range $kind, $settings := omit $target "owner" "schedules" }}
{{- if or (has $kind (list "common" "apps" "apps-cluster" "registry-stop")) (not ($.Files.Get (printf "rbac/%s.yaml" $kind))) }}
{{- fail (printf "targets.%s: %q is not a kind of target" $name $kind) }}
{{- end }}
{{- $namespace := required (printf "targets.%s.%s.namespace is missing" $name $kind) $settings.namespace }}
{{- range list "common" $kind }}
{{- $_ := set $grants . (append (get $grants . | default list) $namespace | uniq) }}
{{- end }}
{{- end }}
{{- end }}
{{- /* A removed target keeps its rules until the next upgrade, so that the worker can end its operation and remove its finalizers. */}}
{{- $before := lookup "v1" "ConfigMap" .Release.Namespace .Release.Name | dig "data" "worker.yaml" "{}" | fromYaml }}
{{- range $before.targets }}
{{- range $kind, $settings := omit . "owner" "schedules" }}
{{- if and $settings.namespace (lookup "v1" "Namespace" "" $settings.namespace) }}
{{- range list "common" $kind }}
{{- $_ := set $grants . (append (get $grants . | default list) $settings.namespace | uniq) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- /* The worker never deletes applications in its own namespace or in system namespaces, so it gets no permission there. */}}
{{- range .Values.apps.namespaces }}
{{- if not (or (eq . $.Release.Namespace) (regexMatch "^(kube-|openshift(-|$))" .)) }}
{{- $_ := set $grants "apps" (append (get $grants "apps" | default list) . | uniq) }}
{{- end }}
{{- end }}
{{- if hasKey $grants "apps" }}
{{- if $.Values.appsClusterWide }}{{ $_ := set $grants "apps-cluster" list }}{{ end }}
{{- end }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" .Release.Name "namespace" .Release.Namespace) | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Release.Name }}}
{{- range $kind, $namespaces := $grants }}
{{- $rules := $.Files.Get (printf "rbac/%s.yaml" $kind) | fromYaml }}
{{- $name := printf "%s:%s:%s" $.Release.Namespace $.Release.Name $kind }}
{{- if $rules.namespaced }}
{{- range $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ quote $name }}, namespace: {{ quote . }}}
rules: {{- toYaml $rules.namespaced | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ quote $name }}, namespace: {{ quote . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects: {{ $subjects }}
{{- end }}
{{- end }}
{{- with $rules.cluster }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ quote $name }}}
rules: {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ quote $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects: {{ $subjects }}
{{- end }}
{{- end }}
---
# The uninstall hook needs this Role to scale the workers to zero.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ .Release.Name }}}
rules:
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [{{ .Release.Name }}], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ .Release.Name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}}
subjects: {{ $subjects }}
