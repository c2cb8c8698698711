package kube

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// Leeway says how an executor's pod may differ from its template, besides the ordinary ways that are always accepted.
type Leeway struct {
	// Allowed is the target's allowChanges.
	Allowed []string
	// Owners is what volume.WorkloadOwners returned.
	Owners []string
}

// change is one difference between an executor's pod and its template.
type change struct {
	// setting is the entry of allowChanges that accepts the change. It is empty if the protocol relies on what changed.
	setting string
	// text never has the value of a variable or an argument, because that may be secret.
	text string
}

// changes collects the differences of one pod.
type changes []change

func (c *changes) add(setting, format string, args ...any) {
	*c = append(*c, change{setting, fmt.Sprintf(format, args...)})
}

func (c *changes) addIf(changed bool, setting, format string, args ...any) {
	if changed {
		c.add(setting, format, args...)
	}
}

func differ[T any](want, got T) bool { return !equality.Semantic.DeepEqual(want, got) }

// jobDifference describes how a live Job differs from the expected one, or returns "".
func (l Leeway) jobDifference(want, got *batchv1.Job) string {
	// Every change to a Job's spec raises its generation. Drydock makes exactly one, when it resumes the Job, so any
	// higher generation means that someone else has edited it.
	generation := int64(1)
	if got.Annotations[annotationResumed] != "" {
		generation++
	}
	found := l.podChanges(&want.Spec.Template.Spec, got.Spec.Template.Finalizers, &got.Spec.Template.Spec)
	found.addIf(differ(want.Spec.Parallelism, got.Spec.Parallelism), "", "its parallelism changed")
	found.addIf(differ(want.Spec.BackoffLimit, got.Spec.BackoffLimit), "", "its backoffLimit changed")
	found.addIf(generation != got.Generation, "", "its spec changed")
	return l.describe(found)
}

// Difference describes how a pod differs from its template in anything that decides what runs, as which user, where, or
// on which data, and says which setting would allow that. It returns "" if there is no such difference.
func (l Leeway) Difference(template *corev1.PodTemplateSpec, finalizers []string, spec *corev1.PodSpec) string {
	return l.describe(l.podChanges(&template.Spec, finalizers, spec))
}

func (l Leeway) allows(c change) bool {
	return c.setting != "" && slices.ContainsFunc(l.Allowed, func(pattern string) bool {
		matches, _ := path.Match(pattern, c.setting) // The configuration's check has rejected malformed patterns.
		return matches
	})
}

func (l Leeway) describe(found changes) string {
	var texts, settings []string
	for _, c := range slices.DeleteFunc(found, l.allows) {
		if !slices.Contains(texts, c.text) {
			texts = append(texts, c.text)
		}
		if !slices.Contains(settings, c.setting) {
			settings = append(settings, c.setting)
		}
	}
	if texts == nil {
		return ""
	}
	const most = 20
	if len(texts) > most {
		texts = append(texts[:most], fmt.Sprintf("and %d more changes", len(texts)-most))
	}
	advice := "to allow that, add to the target's allowChanges: [" + strings.Join(settings, ", ") + "]; or else"
	if slices.Contains(settings, "") {
		advice = "no setting allows that, because the operation's safety depends on it; if a webhook did it,"
	}
	return fmt.Sprintf("%s; %s exempt pods with the label %s from mutating webhooks", strings.Join(texts, ", "), advice, LabelOperation)
}

// podChanges does not look at resources, tolerations, labels, image pull secrets and the like, which admission may set
// as it pleases.
func (l Leeway) podChanges(want *corev1.PodSpec, finalizers []string, admitted *corev1.PodSpec) (found changes) {
	want, got := withDefaults(want), withDefaults(withoutIdentity(want, admitted))
	found.addIf(!slices.Contains(got.SchedulingGates, corev1.PodSchedulingGate{Name: SchedulingGate}),
		"", "its scheduling gate was removed")
	found.addIf(!slices.Contains(finalizers, Finalizer), "", "its finalizer was removed")
	found.addIf(want.NodeName != got.NodeName, "", "its nodeName was set to %s", got.NodeName)
	found.addIf(want.RestartPolicy != got.RestartPolicy, "", "its restartPolicy was changed to %s", got.RestartPolicy)
	found.addIf(differ(want.AutomountServiceAccountToken, got.AutomountServiceAccountToken),
		"serviceAccount.token", "its automountServiceAccountToken changed")
	found.addIf(want.ServiceAccountName != got.ServiceAccountName, "serviceAccount.name",
		"its service account was changed from %s to %s", want.ServiceAccountName, got.ServiceAccountName)
	found.addIf(want.HostPID != got.HostPID, "hostPID", "its hostPID changed")
	found.addIf(want.HostIPC != got.HostIPC, "hostIPC", "its hostIPC changed")
	found.addIf(want.HostNetwork != got.HostNetwork, "hostNetwork", "its hostNetwork changed")
	found.addIf(differ(want.HostAliases, got.HostAliases), "hostAliases", "its hostAliases changed")
	if !staysOnItsNodes(want.Affinity, got.Affinity) {
		found.add("", "its required node affinity was loosened or replaced")
	}
	found.addIf(differ(want.Affinity, got.Affinity), "affinity", "its affinity changed")

	eachChanged(want.Volumes, got.Volumes, func(v corev1.Volume) string { return v.Name }, func(name string, was, now []corev1.Volume) {
		if was == nil {
			found.add("volumes."+name, "volume %s (%s) was added",
				name, strings.Join(slices.Sorted(maps.Keys(fieldsOf(now[0].VolumeSource))), ", "))
		} else {
			found.add("", "its own volume %s was %s", name, verb(was, now))
		}
	})
	l.compareContainers(&found, "initContainers", want, got, func(spec *corev1.PodSpec) []corev1.Container { return spec.InitContainers })
	l.compareContainers(&found, "containers", want, got, func(spec *corev1.PodSpec) []corev1.Container { return spec.Containers })
	return found
}

// staysOnItsNodes reports whether a pod can run only on nodes that its template allows. A node's cache and a registry's
// file locks exist on one node, so an executor that ran on another would work on the wrong data, or without its locks.
func staysOnItsNodes(want, got *corev1.Affinity) bool {
	terms := func(a *corev1.Affinity) []corev1.NodeSelectorTerm {
		if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
			return nil
		}
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	for _, term := range terms(got) {
		narrows := func(wanted corev1.NodeSelectorTerm) bool {
			return includes(term.MatchExpressions, wanted.MatchExpressions) && includes(term.MatchFields, wanted.MatchFields)
		}
		if terms(want) != nil && !slices.ContainsFunc(terms(want), narrows) {
			return false
		}
	}
	return terms(want) == nil || terms(got) != nil
}

func includes[T any](all, some []T) bool {
	return !slices.ContainsFunc(some, func(one T) bool {
		return !slices.ContainsFunc(all, func(other T) bool { return !differ(one, other) })
	})
}

func (l Leeway) compareContainers(found *changes, list string, want, got *corev1.PodSpec, of func(*corev1.PodSpec) []corev1.Container) {
	var own []corev1.Container
	for _, c := range of(got) {
		if slices.ContainsFunc(of(want), func(w corev1.Container) bool { return w.Name == c.Name }) {
			own = append(own, c)
		} else {
			found.add(list+"."+c.Name, "container %s (image %s) was added", c.Name, c.Image)
		}
	}
	if !slices.EqualFunc(of(want), own, func(w, g corev1.Container) bool { return w.Name == g.Name }) {
		found.add("", "one of its own containers was removed, renamed or moved")
		return
	}
	for i, w := range of(want) {
		compareContainer(found, w, own[i])
		l.compareSecurity(found, w.Name, securityOf(want, w), securityOf(got, own[i]))
	}
}

func compareContainer(found *changes, want, got corev1.Container) {
	in := " of container " + want.Name
	found.addIf(!sameImage(want.Image, got.Image), "image", "the image%s was changed from %s to %s", in, want.Image, got.Image)
	found.addIf(differ(want.Command, got.Command), "command", "the command%s changed", in)
	found.addIf(differ(want.Args, got.Args), "args", "the args%s changed", in)
	found.addIf(want.WorkingDir != got.WorkingDir, "workingDir", "the workingDir%s changed", in)
	found.addIf(differ(want.EnvFrom, got.EnvFrom), "envFrom", "the envFrom%s changed", in)
	found.addIf(differ(hooks(want), hooks(got)), "hooks", "the commands in the lifecycle hooks or probes%s changed", in)
	found.addIf(differ(want.VolumeDevices, got.VolumeDevices), "", "the volumeDevices%s changed", in)
	found.addIf(differ(want.RestartPolicy, got.RestartPolicy), "", "the restartPolicy%s changed", in)
	eachChanged(want.Env, got.Env, func(v corev1.EnvVar) string { return v.Name }, func(name string, was, now []corev1.EnvVar) {
		found.add("env."+name, "variable %s%s was %s", name, in, verb(was, now))
	})
	eachChanged(want.VolumeMounts, got.VolumeMounts, func(m corev1.VolumeMount) string { return m.MountPath },
		func(dir string, was, now []corev1.VolumeMount) {
			switch {
			case was != nil:
				found.add("", "its own mount at %s%s was %s", dir, in, verb(was, now))
			case hidesOwnMount(&want, dir):
				found.add("", "volume %s was mounted inside one of its own mounts, at %s%s", now[0].Name, dir, in)
			default:
				found.add("volumes."+now[0].Name, "volume %s was mounted at %s%s", now[0].Name, dir, in)
			}
		})
}

func hidesOwnMount(own *corev1.Container, dir string) bool {
	return slices.ContainsFunc(own.VolumeMounts, func(m corev1.VolumeMount) bool {
		return strings.HasPrefix(path.Clean(dir)+"/", path.Clean(m.MountPath)+"/")
	})
}

// hooks returns the commands that the kubelet runs in a container besides its own.
func hooks(c corev1.Container) (all []*corev1.ExecAction) {
	lifecycle := cmp.Or(c.Lifecycle, &corev1.Lifecycle{})
	for _, hook := range []*corev1.LifecycleHandler{lifecycle.PostStart, lifecycle.PreStop} {
		all = append(all, cmp.Or(hook, &corev1.LifecycleHandler{}).Exec)
	}
	for _, probe := range []*corev1.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		all = append(all, cmp.Or(probe, &corev1.Probe{}).Exec)
	}
	return all
}

// eachChanged groups two lists by a key, and calls report for each key whose items differ. A key has several items if,
// for example, a webhook overrides a variable by adding it a second time.
func eachChanged[T any](want, got []T, key func(T) string, report func(key string, was, now []T)) {
	was, now := map[string][]T{}, map[string][]T{}
	var keys []string
	for _, item := range want {
		was[key(item)], keys = append(was[key(item)], item), append(keys, key(item))
	}
	for _, item := range got {
		now[key(item)], keys = append(now[key(item)], item), append(keys, key(item))
	}
	slices.Sort(keys)
	for _, k := range slices.Compact(keys) {
		if differ(was[k], now[k]) {
			report(k, was[k], now[k])
		}
	}
}

func verb[T any](was, now []T) string {
	switch {
	case was == nil:
		return "added"
	case now == nil:
		return "removed"
	}
	return "changed"
}
