package kube

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// security is the security context with which a container runs. It has each field that is set, as JSON, under its name
// in Kubernetes. Pods and containers have different types for these fields, and each release adds more.
type security map[string]string

// owning are the fields that decide who owns the files that a container writes, and who may then read them.
var owning = []string{"runAsUser", "runAsGroup", "fsGroup", "supplementalGroups", "seLinuxOptions"}

// confining gives, for some fields, the value that takes rights away. OpenShift and GKE Autopilot fill these in.
var confining = security{
	"runAsNonRoot": "true", "allowPrivilegeEscalation": "false", "privileged": "false", "seccompProfile": `{"type":"RuntimeDefault"}`,
	"appArmorProfile": `{"type":"RuntimeDefault"}`, "procMount": `"Default"`, "supplementalGroupsPolicy": `"Strict"`,
}

func fieldsOf[Struct any](value Struct) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	// Kubernetes' types can always be encoded, and a nil pointer has no fields.
	encoded, _ := json.Marshal(value)
	_ = json.Unmarshal(encoded, &fields)
	return fields
}

// securityOf lets a container's fields override its pod's, as the kubelet does.
func securityOf(pod *corev1.PodSpec, container corev1.Container) security {
	s := security{}
	for _, fields := range []map[string]json.RawMessage{fieldsOf(pod.SecurityContext), fieldsOf(container.SecurityContext)} {
		for name, value := range fields {
			s[name] = string(value)
		}
	}
	return s
}

func (l Leeway) compareSecurity(found *changes, container string, want, got security) {
	either := maps.Clone(want)
	maps.Copy(either, got)
	for _, field := range slices.Sorted(maps.Keys(either)) {
		was, now := want[field], got[field]
		switch filledIn := was == ""; {
		case was == now, filledIn && confining[field] == now, field == "capabilities" && onlyDrops(was, now):
		case filledIn && slices.Contains(owning, field) && l.likeWorkload(field, now):
		case filledIn && slices.Contains(owning, field):
			found.add("securityContext."+field, "the %s of container %s was set to %s, which the workload's pods do not have",
				field, container, now)
		default:
			found.add("securityContext."+field, "the %s of container %s was changed from %s to %s",
				field, container, cmp.Or(was, "none"), cmp.Or(now, "none"))
		}
	}
}

// likeWorkload reports whether admission gave an executor what it gives the workload. With another user the executor
// would leave files that the workload cannot change, and another fsGroup or SELinux level would relabel the whole volume.
func (l Leeway) likeWorkload(field, value string) bool {
	if l.Owners == nil {
		return value != "0" || field != "runAsUser"
	}
	return slices.Contains(l.Owners, field+"="+value)
}

// onlyDrops reports whether two lists of capabilities differ only in that the second drops more.
func onlyDrops(was, now string) bool {
	var before, after corev1.Capabilities
	// A field that is not set has no JSON, and leaves the lists empty.
	_, _ = json.Unmarshal([]byte(was), &before), json.Unmarshal([]byte(now), &after)
	return includes(before.Add, after.Add) && includes(after.Add, before.Add) &&
		(includes(after.Drop, before.Drop) || slices.Contains(after.Drop, "ALL"))
}

// OwnersOf returns the user, the groups and the SELinux options with which one of a pod's containers runs, each as
// FIELD=VALUE.
func OwnersOf(pod *corev1.PodSpec, container corev1.Container) (owners []string) {
	s := securityOf(pod, container)
	for _, field := range owning {
		owners = append(owners, field+"="+s[field])
	}
	return owners
}
