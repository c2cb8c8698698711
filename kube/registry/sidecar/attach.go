package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// Attachment is a plan to add the gate to a registry's pods.
type Attachment struct {
	Deployment
	// Warnings say what could slow down the restart, or make a later collection refuse to run. Apply may add more.
	Warnings []api.Warning
	// SkipTrial makes Apply skip the dry run in which the API server checks the new pod.
	SkipTrial bool

	plan rollout.Plan
	// bare is the pod template without the gate.
	bare     *corev1.PodTemplateSpec
	registry *kuberegistry.Registry
	change   change
	baseline *baseline
}

// Gate holds the options for attaching the gate. Image is Drydock's container image.
type Gate struct {
	Image string
	// Hosts are host names of the registry that its Services and Ingresses do not show.
	Hosts []string
	// PullSecret names a Secret of the registry's namespace that the pod needs in order to pull Image.
	PullSecret string
	// Resources override the gate's defaults and the amounts from an earlier attach. An amount of zero removes that
	// request or limit.
	Resources corev1.ResourceRequirements
}

// PlanGate works out how to attach a gate, and changes nothing. An existing gate is planned from scratch, so attaching
// again also upgrades or repairs it.
func (d Deployment) PlanGate(ctx context.Context, options Gate) (_ *Attachment, err error) {
	a := &Attachment{Deployment: d}
	if a.plan, err = d.newPlan(ctx); err != nil {
		return nil, err
	}
	a.bare = a.plan.Want
	was, _ := readReplaced(a.plan.Live.Template.Annotations)
	a.Container = cmp.Or(a.Container, was.Container)
	live, err := a.live(ctx, a.plan.Live, a.bare)
	if err != nil {
		return nil, err
	}
	a.registry = live.Registry
	if err := d.checkLogin(live); err != nil {
		return nil, err
	}
	pods, err := a.plan.Selected(ctx, a.plan.Live)
	if err != nil {
		return nil, err
	}
	if err := d.checkSettings(live); err != nil {
		return nil, err
	}
	claim, err := d.checkStore(ctx, live)
	if err != nil {
		return nil, err
	}
	if err := a.checkImage(ctx, options.Image, options.Hosts, pods); err != nil {
		return nil, err
	}
	secrets, err := a.pullSecrets(ctx, options.PullSecret, was)
	if err != nil {
		return nil, err
	}
	if err := a.planChange(options.Image, secrets, was.Resources.With(&options.Resources), pods); err != nil {
		return nil, err
	}
	a.plan.Want = a.change.applied(a.bare)
	a.plan.Access = d.access(a.bare.Spec.ServiceAccountName)
	a.plan.Remedy = "if the gate's resources are the cause, set them with --requests and --limits, " +
		"for example --requests memory=64Mi --limits cpu=100m"
	a.baseline = d.observe(ctx, pods, kuberegistry.Port(a.registry.Addr), a.registry.Prefix)
	if err := a.baseline.contradiction(a.registry); err != nil {
		return nil, fmt.Errorf("in %s, %w", d.workload(), err)
	}
	a.warn(ctx, claim)
	return a, nil
}

// checkLogin refuses a registry that would lose its only login. The gate takes over TLS, and the registry then serves
// plain HTTP on a loopback that, with hostNetwork, is the node's own.
func (d Deployment) checkLogin(live *Live) error {
	if !live.Pod.HostNetwork || !live.OnlyCertificatesLogIn() {
		return nil
	}
	return api.Refused("%s uses hostNetwork, and its only login is client certificates, so behind a gate every process of its node "+
		"could use it over plain HTTP; collect it with --stop, which needs no gate, and if it has a gate, "+
		"run \"drydock registry detach %s\"",
		d.workload(), d)
}

// checkStore refuses a store that a gate would not help, or that the restart could lose. It returns the store's PVC, if
// it has one.
func (d Deployment) checkStore(ctx context.Context, live *Live) (*corev1.PersistentVolumeClaim, error) {
	if _, err := d.Pods(ctx, live); err != nil {
		return nil, err
	}
	// A gate that is there already may still be upgraded, and detaching it leaves the cache off.
	if live.CachesInRedis() && gateOf(&live.state.Template.Spec) == nil {
		return nil, api.Refused("%s keeps its descriptor cache in Redis, which would still list collected blobs once the gate is "+
			"detached, so the registry "+
			"would accept a push of one and store nothing; set REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR=inmemory on its container",
			d.workload())
	}
	if live.Store.Claim == "" {
		return nil, d.CheckRestart(ctx, live)
	}
	claim, err := d.Cluster.CoreV1().PersistentVolumeClaims(d.Namespace).Get(ctx, live.Store.Claim, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Found(err, "PVC", d.Namespace+"/"+live.Store.Claim)
	}
	return claim, CheckClaim(claim)
}

func (a *Attachment) planChange(image string, secrets []corev1.LocalObjectReference, chosen *rollout.Chosen, pods []corev1.Pod) error {
	gate, err := newGate(&a.bare.Spec, a.registry, image, a.ObjectName())
	if err != nil {
		return err
	}
	if gate.Resources, err = gateResources(a.registry.Container.Resources, chosen); err != nil {
		return err
	}
	gate.Env = append(gate.Env, memoryEnv(gate.Resources)...)
	if gate.SecurityContext, err = RunAs(&a.plan.Live.Template.Spec, a.registry.Container, pods); err != nil {
		return err
	}
	a.change, err = newChange(a.registry, gate, secrets, chosen)
	return err
}

// Apply creates the gate's RBAC and changes the pod template. It returns true if that restarts the registry, in which
// case it first has the API server check the new pod in a dry run, and then calls announce. Call Confirm next.
func (a *Attachment) Apply(ctx context.Context, announce func()) (bool, error) {
	restart, err := a.plan.Prepare(ctx)
	if err != nil {
		return false, err
	}
	if gateOf(&a.plan.Admitted.Spec) == nil {
		return false, api.Refused("this cluster does not support native sidecar containers; the gate needs Kubernetes 1.29 or later")
	}
	if restart != nil {
		if err := a.baseline.unverifiable(a.registry); err != nil {
			return false, fmt.Errorf("in %s, %w", a.workload(), err)
		}
		restart.Check = a.baseline.check
		if gateOf(&a.plan.Live.Template.Spec) == nil {
			restart.Undo = a.plan.Access.Revoke
		}
	}
	restarted, err := a.plan.Apply(ctx, a.SkipTrial, announce)
	if restarted {
		a.Warnings = append(a.Warnings, a.asWarnings(a.plan.Trial.Warnings, a.baseline.warnings(), memoryWarning(a.plan.Trial.Pod))...)
	}
	return restarted, err
}

// Confirm waits until the registry answers through the gate as it did before Apply. If it does not, or if ctx ends,
// Confirm restores the old pod template, waits until the old pods serve, and returns an error. It calls waiting
// whenever the reason for the wait changes.
func (a *Attachment) Confirm(ctx context.Context, timeout time.Duration, waiting func(reason string)) error {
	return a.plan.Confirm(ctx, timeout, waiting)
}
