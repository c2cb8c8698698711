{{/* These admission policies narrow the rules of rbac/apps-undo.yaml. .grants is that of rbac.yaml. */}}
{{- define "drydock.undoPolicies" -}}
{{- $name := printf "%s.%s" .root.Release.Namespace (include "drydock.account" .root) }}
{{- $worker := printf "system:serviceaccount:%s:%s" .root.Release.Namespace (include "drydock.account" .root) }}
{{- $place := first (get .grants "apps-undo") }}
---
{{ .root.Files.Get "holds.yaml" | replace "$NAMESPACES" (toJson .grants.apps) | replace "$WORKER" $worker | replace "$NAME" $name }}
{{- /* A restore of PostgreSQL creates Secrets of its own in its target's namespace. */}}
{{- if not (has $place (.grants.postgres | default list)) }}
---
# Where the worker saves objects, it may create no other Secret, such as a service account's token, and delete only an app's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "drydock-saved.{{ $name }}"}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $place }}}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE{{ if not (has $place .grants.apps) }}, DELETE{{ end }}]}
  matchConditions:
    - {name: worker, expression: 'request.userInfo.username == "{{ $worker }}"'}
  validations:
    - expression: "(request.operation == 'CREATE' ? object : oldObject).type == 'drydock.io/saved-objects'"
      reason: Forbidden
      message: in this namespace, Drydock may create and delete only the Secrets with its saved objects
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "drydock-saved.{{ $name }}"}
spec: {policyName: "drydock-saved.{{ $name }}", validationActions: [Deny]}
{{- end }}
{{- end }}
