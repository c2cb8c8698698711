package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/rollout"
	"github.com/drydock-ops/drydock/kube/volume"
)

// Certify returns nil if every pod that can write to the store has a gate that obeys the wanted admission. Running says
// that the executor, the pod that does the work, has started. From then on a new gate need not have acknowledged the
// admission, because a gate admits no writes until it has read it.
func (d Deployment) Certify(ctx context.Context, location store.Location, want Admission, jobUID string, running bool) error {
	switch got, err := d.Admission(ctx); {
	case err != nil:
		return err
	case got != want:
		return api.Refused("ConfigMap %s/%s was changed or deleted, so the gates no longer follow this operation",
			d.Namespace, d.ObjectName())
	}
	// An admission that pauses no gate needs no acknowledgement, so an unreachable replica holds nothing up.
	if running || want.everywhere() {
		_, err := d.gatedPods(ctx, location, jobUID)
		return err
	}
	writers, err := d.writers(ctx, location, jobUID)
	if err != nil {
		return err
	}
	lease, err := d.Cluster.CoordinationV1().Leases(d.Namespace).Get(ctx, d.ObjectName(), metav1.GetOptions{})
	if err != nil {
		return kube.Found(err, "Lease", d.Namespace+"/"+d.ObjectName())
	}
	for _, pod := range writers {
		if !acknowledged(lease, pod.UID, want.Epoch) {
			if err := d.Cluster.CheckReporting(ctx, pod); err != nil {
				return err
			}
			return kube.Waiting("the gate of pod %s/%s has not acknowledged this operation yet; "+
				"to see why, run \"kubectl logs -n %[1]s %[2]s -c %s\"", pod.Namespace, pod.Name, GateContainer)
		}
	}
	return nil
}

// Writers returns the pods that can write to the store, except those of the given Job. It refuses if any of them, or
// the workload's pod template, lacks a working gate. If such a pod is already terminating, it returns a kube.Waiting
// error instead. For a volume, it also refuses if one of them is on a node that has stopped reporting.
func (d Deployment) Writers(ctx context.Context, location store.Location, jobUID string) ([]corev1.Pod, error) {
	pods, err := d.writers(ctx, location, jobUID)
	if err != nil && !kube.IsWaiting(err) {
		return nil, err
	}
	if location.InBucket() {
		return pods, err // A gate records its claims in the bucket, whether or not it can hear from the API server.
	}
	return pods, cmp.Or(d.Cluster.CheckReporting(ctx, pods...), err)
}

// writers is Writers without the check of the nodes, which a gate that has already acknowledged the admission does not
// need: it obeys until it hears otherwise.
func (d Deployment) writers(ctx context.Context, location store.Location, jobUID string) ([]corev1.Pod, error) {
	pods, err := d.gatedPods(ctx, location, jobUID)
	if err != nil && !kube.IsWaiting(err) {
		return nil, err
	}
	live, unread := d.workload().Get(ctx)
	if unread != nil {
		return nil, rollout.RefuseRejected(unread)
	}
	return pods, cmp.Or(d.CheckGated(ctx, live.WithClaims(live.Template), location), err)
}

// CheckCronJobs refuses if a CronJob can start a pod that writes to the store.
func (d Deployment) CheckCronJobs(ctx context.Context, location store.Location) error {
	crons, err := d.volume(location).CronWriters(ctx, d.Cluster)
	if len(crons) > 0 {
		return api.Refused("CronJob %s/%s can start a pod that %s; suspend or delete it",
			crons[0].Namespace, crons[0].Name, d.volume(location).Use())
	}
	return err
}

// gatedPods returns the pods that can write to the store, if all of them are behind a gate.
func (d Deployment) gatedPods(ctx context.Context, location store.Location, jobUID string) ([]corev1.Pod, error) {
	if err := d.CheckCronJobs(ctx, location); err != nil {
		return nil, err
	}
	pods, err := d.volume(location).Writers(ctx, d.Cluster, jobUID)
	if err != nil {
		return nil, err
	}
	var waiting error
	reader := d.reader()
	for _, pod := range pods {
		what := "pod " + pod.Namespace + "/" + pod.Name
		if pod.Namespace != d.Namespace {
			return nil, api.Refused("%s mounts %s read-write and is not the registry's; stop it, or mount the volume read-only",
				what, d.volume(location))
		}
		err := d.checkGated(ctx, reader, what, &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, location)
		switch {
		case err == nil:
			users, err := d.volume(location).Users(ctx, d.Cluster, &pod.Spec)
			if err != nil {
				return nil, err
			}
			waiting = cmp.Or(waiting, checkInitialized(&pod, users, d.volume(location)))
		case api.CauseOf(err) != "" && pod.DeletionTimestamp != nil:
			waiting = kube.Waiting("%s has no gate; it is terminating, but has not ended yet", what)
		default:
			return nil, err
		}
	}
	return pods, waiting
}

// CheckGated refuses a pod template whose pods could write to the store without going through a gate.
func (d Deployment) CheckGated(ctx context.Context, template *corev1.PodTemplateSpec, location store.Location) error {
	return d.checkGated(ctx, d.reader(), d.workload().String(), template, location)
}

func (d Deployment) checkGated(
	ctx context.Context, reader *kuberegistry.Reader, what string, pod *corev1.PodTemplateSpec, location store.Location,
) error {
	attach := fmt.Sprintf("run \"drydock registry attach %s\"", d)
	gate, mounted := gateOf(&pod.Spec), d.volume(location)
	if gate == nil {
		return api.Refused("%s %s without a gate; if it is the registry, %s once, or add --stop to scale it to zero for this operation; "+
			"otherwise stop it or %s", what, mounted.Use(), attach, mounted.Remedy())
	}
	if follows := flag(gate, "admission"); follows != d.ObjectName() {
		return api.Refused("%s %s, and its gate follows %q instead of ConfigMap %s; only one workload may write to a registry's store",
			what, mounted.Use(), follows, d.ObjectName())
	}
	registry, err := d.read(ctx, reader, what, pod)
	if err != nil {
		return err
	}
	// These two settings must be literal values in the spec, because a ConfigMap may have changed since the pod
	// started.
	addr, cache := literal(registry.Container, envAddr), literal(registry.Container, envCache)
	guarded, inBucket := kuberegistry.BucketAt(flag(gate, "root"))
	if !inBucket {
		_, guarded, _ = kuberegistry.Locate(&pod.Spec, gate, flag(gate, "root"))
	}
	switch {
	case !isLoopback(addr):
		return api.Refused("in %s the registry listens on %s and not on loopback, so a push can bypass the gate; %s",
			what, registry.Addr, attach)
	case flag(gate, "upstream") != "http://"+addr:
		return api.Refused("in %s the gate does not forward to the registry at %s; %s", what, addr, attach)
	case cache != cacheOff:
		return api.Refused("in %s the registry's descriptor cache is not turned off (%s=%s), "+
			"so it would report deleted blobs as still present; %s",
			what, envCache, cacheOff, attach)
	case registry.Store != location:
		return api.Refused("%s keeps its images in %s, and not in %s; wait for the rollout to end", what, registry.Store, location)
	case guarded != location:
		return api.Refused("in %s the gate does not guard the registry's store, %s; %s", what, location, attach)
	}
	users, err := mounted.Users(ctx, d.Cluster, &pod.Spec)
	for _, c := range users {
		if c.Name != gate.Name && c.Name != registry.Container.Name && !runsOnce(&pod.Spec, c.Name) {
			return api.Refused("container %s of %s %s without a gate; %s", c.Name, what, mounted.Use(), mounted.Remedy())
		}
	}
	return err
}

// checkInitialized returns a kube.Waiting error until every init container that can write to the store has finished. A
// typical one changes the owner of the files.
func checkInitialized(pod *corev1.Pod, users []corev1.Container, mounted volume.Volume) error {
	for _, c := range users {
		done := slices.ContainsFunc(pod.Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool {
			return s.Name == c.Name && s.State.Terminated != nil && s.State.Terminated.ExitCode == 0
		})
		if runsOnce(&pod.Spec, c.Name) && !done {
			return kube.Waiting("init container %s of pod %s/%s %s, and has not finished", c.Name, pod.Namespace, pod.Name, mounted.Use())
		}
	}
	return nil
}

func runsOnce(spec *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(spec.InitContainers, func(c corev1.Container) bool { return c.Name == name && c.RestartPolicy == nil })
}

func isLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// literal returns the literal value of a container's environment variable. If the name occurs twice, the last value
// counts, as it does in Kubernetes.
func literal(c *corev1.Container, name string) (value string) {
	for _, v := range c.Env {
		if v.Name == name {
			value = v.Value
		}
	}
	return value
}
