{{/* These templates stop an upgrade that could not finish, before it has changed anything. They need Helm's lookup. */}}

{{/* Server-side apply keeps the defaults of a rolling update, and Kubernetes rejects those beside Recreate. */}}
{{- define "drydock.checkStrategy" -}}
{{- $name := include "drydock.name" . }}
{{- if lookup "apps/v1" "Deployment" .Release.Namespace $name | dig "spec" "strategy" "type" "" | eq "RollingUpdate" }}
{{- fail (print "nothing was changed: the worker's pod will hold a SQLite database, so the old pod must stop before the new one starts. "
  "Run this, and upgrade again: kubectl patch deployment -n " .Release.Namespace " " $name
  ` -p '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}'`) }}
{{- end }}
{{- end }}

{{/* The worker's pod mounts the ledger's volume and Temporal's, which may have been made for different nodes or zones. */}}
{{- define "drydock.checkVolumes" -}}
{{- $name := include "drydock.name" . }}
{{- $namespace := .Release.Namespace }}
{{- $ledger := include "drydock.nodesOf" (list $namespace (print $name "-ledger")) | splitList " " | compact }}
{{- $temporal := include "drydock.nodesOf" (list $namespace (print $name "-temporal")) | splitList " " | compact }}
{{- $shared := false }}
{{- range $ledger }}{{ $shared = or $shared (has . $temporal) }}{{ end }}
{{- if and $ledger $temporal (not $shared) }}
{{- fail (print "nothing was changed: the bundled Temporal runs in the worker's pod, but no node can mount both PVC " $name "-ledger (on "
  (first $ledger) ") and PVC " $name "-temporal (on " (first $temporal) "). To keep Temporal's histories and schedules, move its volume "
  "to the ledger's node or zone. To give them up, wait until \"drydock list --running\" is empty, note \"drydock schedule list\", run "
  "\"kubectl delete -n " $namespace " --ignore-not-found deployment/" $name "-temporal pvc/" $name "-temporal\", upgrade again, "
  "and create the schedules again. Results stay in the ledger") }}
{{- end }}
{{- end }}

{{/* Prints the nodes to which a PVC's volume is tied, or nothing. Provisioners tie a volume with the operator In. */}}
{{- define "drydock.nodesOf" -}}
{{- with lookup "v1" "PersistentVolumeClaim" (first .) (last .) | dig "spec" "volumeName" "" }}
{{- range $term := lookup "v1" "PersistentVolume" "" . | dig "spec" "nodeAffinity" "required" "nodeSelectorTerms" list }}
{{- range $node := (lookup "v1" "Node" "" "").items }}
{{- $facts := merge (dict "metadata.name" $node.metadata.name) ($node.metadata.labels | default dict) }}
{{- $fits := true }}
{{- range concat ($term.matchExpressions | default list) ($term.matchFields | default list) }}
{{- if and (eq .operator "In") (not (has (get $facts .key) .values)) }}{{ $fits = false }}{{ end }}
{{- end }}
{{- if $fits }}{{ print $node.metadata.name " " }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
