{{- /* $grants maps each file of rbac/ to the namespaces in which its rules are granted. */}}
{{- $grants := dict }}
{{- range $name, $target := .Values.targets }}
{{- range $kind, $settings := omit $target "owner" "schedules" "limits" "windows" "approval" "allowChanges" }}
{{- if or (has $kind (list "common" "approval" "apps" "apps-cluster" "apps-undo" "registry-stop")) (not ($.Files.Get (printf "rbac/%s.yaml" $kind))) }}
{{- fail (printf "targets.%s: %q is not a kind of target" $name $kind) }}
{{- end }}
{{- $namespace := required (printf "targets.%s.%s.namespace is missing" $name $kind) $settings.namespace }}
{{- range list "common" $kind }}
{{- $_ := set $grants . (append (get $grants . | default list) $namespace | uniq) }}
{{- end }}
{{- end }}
{{- end }}
{{- /* Even a worker without targets says which cluster it is in. */}}
{{- $_ := set $grants "common" (get $grants "common" | default list) }}
{{- /* A removed target keeps its rules until the next upgrade, so that the worker can end its operation and remove its finalizers. */}}
{{- $before := lookup "v1" "ConfigMap" .Release.Namespace (include "drydock.name" $) | dig "data" "worker.yaml" "{}" | fromYaml }}
{{- range $before.targets }}
{{- range $kind, $settings := omit . "owner" "schedules" "limits" "windows" "approval" "allowChanges" }}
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
{{- $_ := set $grants "apps-undo" (list (.Values.apps.undoNamespace | default .Release.Namespace)) }}
{{- end }}
{{- /* $decisions maps each verb to the namespaces that need its admission policy. */}}
{{- $decisions := dict "approve" list "override" list }}
{{- range append (values .Values.targets) .Values.apps }}
{{- $namespace := (.approval).namespace | default $.Release.Namespace }}
{{- range $verb, $needed := dict "approve" .approval "override" (or .windows .limits) }}
{{- if $needed }}
{{- $_ := set $decisions $verb (append (get $decisions $verb) $namespace | uniq | sortAlpha) }}
{{- $_ := set $grants "approval" (append (get $grants "approval" | default list) $namespace | uniq | sortAlpha) }}
{{- end }}
{{- end }}
{{- end }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" (include "drydock.account" $) "namespace" .Release.Namespace) | toJson }}
{{- if ne (toJson (.Values.serviceAccount).create) "false" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "drydock.account" $ }}
  labels: {{ toJson .Values.commonLabels }}
  annotations: {{ toJson (.Values.serviceAccount).annotations }}
{{- end }}
{{- range $decisions.approve }}
---
{{ $.Files.Get "approvals.yaml" | replace "$NAMESPACE" . | replace "$VERB" "approve" | replace "$ROLE" "drydock-approver"
  | replace "$PLURAL" "approvals" | replace "$LABEL" "drydock.io/decision-on" }}
{{- end }}
{{- range $decisions.override }}
---
{{ $.Files.Get "approvals.yaml" | replace "$NAMESPACE" . | replace "$VERB" "override" | replace "$ROLE" "drydock-overrider"
  | replace "$PLURAL" "overrides" | replace "$LABEL" "drydock.io/override-of" }}
{{- end }}
{{- if hasKey $grants "apps" }}
{{ include "drydock.undoPolicies" (dict "root" $ "grants" $grants) }}
{{- end }}
{{- range $kind, $namespaces := $grants }}
{{- $rules := $.Files.Get (printf "rbac/%s.yaml" $kind) | fromYaml }}
{{- $name := printf "%s:%s:%s" $.Release.Namespace (include "drydock.name" $) $kind }}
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
metadata: {name: {{ include "drydock.name" $ }}}
rules:
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [{{ include "drydock.name" $ }}], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ include "drydock.name" $ }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "drydock.name" $ }}}
subjects: {{ $subjects }}
