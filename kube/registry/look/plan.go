package look

import (
	"cmp"
	"context"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
	"github.com/drydock-ops/drydock/kube/rollout"
)

const (
	containerName = "drydock"
	// programDir is in memory, so the program needs no room on the registry's volume or on the node's disk.
	programDir = "/drydock-look"
)

// Options are the user's choices. Each may be empty.
type Options struct {
	// Image replaces the registry's image. It has a shell, or is Drydock's own.
	Image string
	// Binary is the file to send, in place of the running program.
	Binary    string
	Resources corev1.ResourceRequirements
}

// Plan describes the pod that reads one registry's store.
type Plan struct {
	Live *sidecar.Live

	options  Options
	workload sidecar.Deployment
	pod      corev1.PodTemplateSpec
}

// NewPlan changes nothing. It refuses a store that no second pod could read.
func NewPlan(ctx context.Context, d sidecar.Deployment, options Options) (*Plan, error) {
	d.Gateless = true
	live, err := d.Read(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkPermissions(ctx, d); err != nil {
		return nil, err
	}
	pods, err := d.Pods(ctx, live)
	if err != nil {
		return nil, err
	}
	if d.Node, err = d.HostNode(live, pods); err != nil {
		return nil, err
	}
	// A ready pod's node has the volume attached and the image at hand, even if the registry serves that image itself.
	model := corev1.Pod{Spec: *live.Pod}
	if len(pods) > 0 {
		model = pods[max(0, slices.IndexFunc(pods, func(pod corev1.Pod) bool { return rollout.Ready(&pod) }))]
	}
	if err := checkClaim(ctx, d, live, len(pods) > 0); err != nil {
		return nil, err
	}
	container, err := newContainer(live, &model, options)
	if err != nil {
		return nil, err
	}
	if container.SecurityContext, err = sidecar.RunAs(live.Pod, live.Container, pods); err != nil {
		return nil, err
	}
	pod, err := d.Beside(ctx, live, container, cmp.Or(d.Node, model.Spec.NodeName), true)
	return &Plan{Live: live, options: options, workload: d, pod: pod}, err
}

func checkPermissions(ctx context.Context, d sidecar.Deployment) error {
	denied, err := d.Cluster.Denied(ctx, d.Namespace, []rbacv1.PolicyRule{
		{APIGroups: []string{"batch"}, Resources: []string{"jobs"}, Verbs: []string{"create", "patch", "delete"}},
		{APIGroups: []string{""}, Resources: []string{"pods", "events"}, Verbs: []string{"list"}},
		{APIGroups: []string{""}, Resources: []string{"pods/exec"}, Verbs: []string{"create"}},
	})
	if len(denied) > 0 {
		return api.Refused("reading the store of %s takes a short-lived pod, and in namespace %s you may not %s; "+
			`ask for the role "edit" there, or name a worker's TARGET`, d, d.Namespace, strings.Join(denied, ", "))
	}
	return err
}

func checkClaim(ctx context.Context, d sidecar.Deployment, live *sidecar.Live, running bool) error {
	if live.Store.Claim == "" {
		return nil
	}
	claim, err := d.Cluster.CoreV1().PersistentVolumeClaims(d.Namespace).Get(ctx, live.Store.Claim, metav1.GetOptions{})
	if err != nil {
		return kube.Found(err, "PVC", d.Namespace+"/"+live.Store.Claim)
	}
	if running && sidecar.CheckClaim(claim) != nil {
		return api.Refused("PVC %s/%s is ReadWriteOncePod, so nothing can read it while the registry runs; "+
			"scale the registry to zero first", claim.Namespace, claim.Name)
	}
	return nil
}

// newContainer has a limit only if the model's registry has one, which suggests that a quota requires it. A running pod
// also shows the limits that a LimitRange fills in, which may be too low for the program.
func newContainer(live *sidecar.Live, model *corev1.Pod, options Options) (c corev1.Container, err error) {
	c = corev1.Container{
		Name: containerName, Image: cmp.Or(options.Image, live.Container.Image), ImagePullPolicy: corev1.PullIfNotPresent,
		// Nothing is ever written to this standard input, so a command that reads it waits.
		Stdin: true, WorkingDir: "/",
	}
	if options.Image != "" {
		c.ImagePullPolicy = "" // Kubernetes then pulls a tag such as "latest" again.
	}
	defaults := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
		Limits:   corev1.ResourceList{},
	}
	for _, registry := range model.Spec.Containers {
		if registry.Name != live.Container.Name {
			continue
		}
		if cpu, limited := registry.Resources.Limits[corev1.ResourceCPU]; limited {
			defaults.Limits[corev1.ResourceCPU] = cpu
		}
		if memory, limited := registry.Resources.Limits[corev1.ResourceMemory]; limited {
			defaults.Limits[corev1.ResourceMemory] = *resource.NewQuantity(max(memory.Value(), 512<<20), resource.BinarySI)
		}
	}
	c.Resources, err = new(rollout.Chosen).With(&options.Resources).Over(defaults)
	return c, err
}

// job wraps the pod in a Job that Kubernetes removes by itself once nobody extends its deadline.
func (p *Plan) job(command, args []string) *batchv1.Job {
	pod := p.pod.DeepCopy()
	own := map[string]string{"app.kubernetes.io/managed-by": "drydock", "drydock.io/component": "look"}
	pod.Labels = labels.Merge(labels.Merge(pod.Labels, own), labels.Set{"sidecar.istio.io/inject": "false"})
	pod.Annotations = labels.Merge(pod.Annotations, labels.Set{"linkerd.io/inject": "disabled"})

	spec := &pod.Spec
	spec.RestartPolicy, spec.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(1))
	spec.AutomountServiceAccountToken, spec.EnableServiceLinks = new(false), new(false)
	// The registry's node may be cordoned, and no other may be able to mount the volume.
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists})
	for _, volume := range spec.Volumes {
		// Unless the volume itself is read-only, the kubelet relabels its files and gives them the pod's fsGroup.
		if claim := volume.PersistentVolumeClaim; claim != nil {
			claim.ReadOnly = true
		}
	}
	memory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "drydock-look", VolumeSource: memory})
	container := &spec.Containers[0]
	container.Command, container.Args = command, args
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "drydock-look", MountPath: programDir})

	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "drydock-look-", Namespace: p.workload.Namespace, Labels: own},
		Spec: batchv1.JobSpec{
			Template: *pod, BackoffLimit: new(int32(0)),
			ActiveDeadlineSeconds: new(int64(lease.Seconds())), TTLSecondsAfterFinished: new(int32(afterlife.Seconds())),
		},
	}
}
