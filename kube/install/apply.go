package install

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/helm"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// Apply carries out the plan. The steps that can break something come last: the worker is replaced only once its images
// are known to run, and the registry restarts only once there is a worker. Each step can be repeated.
func (p *Plan) Apply(ctx context.Context) error {
	if err := p.Push(ctx); err != nil {
		return err
	}
	for _, prove := range []func(context.Context) error{p.proveGate, p.proveWorker} {
		if err := prove(ctx); err != nil {
			return fmt.Errorf("the release and the registry were not changed: %w", err)
		}
	}
	if err := p.applyRelease(ctx); err != nil {
		return err
	}
	if err := p.attach(ctx); err != nil {
		// A refusal would mean that nothing was changed.
		cause := api.AsError(err).Cause
		if cause == api.CauseRefused || cause == api.CauseBadInput {
			cause = api.CauseFailed
		}
		return api.Errorf(cause, "%s is installed, but attaching the gate failed: %v", p.request.Release, err)
	}
	return nil
}

// Push pushes the image, unless it is there already.
func (p *Plan) Push(ctx context.Context) error {
	if p.pushed {
		return nil
	}
	p.request.Say("Pushing " + p.Image.Tag() + ".")
	return p.Image.Push(ctx)
}

// Restarts reports whether Apply restarts the registry.
func (p *Plan) Restarts() bool { return p.restarts }

func (p *Plan) proveGate(ctx context.Context) error {
	if p.gate == nil {
		return nil
	}
	if err := p.copySecret(ctx, p.gate.Namespace); err != nil {
		return err
	}
	pod, gate := p.gate.Pod()
	return p.prove(ctx, pullCheck{namespace: p.gate.Namespace, labels: p.exemptions, like: pod, containers: []corev1.Container{gate}})
}

func (p *Plan) proveWorker(ctx context.Context) error {
	release := p.request.Release
	if !p.namespaceExists {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: release.Namespace}}
		if _, err := release.Cluster.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("creating namespace %s: %w", release.Namespace, err)
		}
	}
	if err := p.copySecret(ctx, release.Namespace); err != nil {
		return err
	}
	pod := p.worker.Spec.Template.Spec
	comesWithRelease := func(o helm.Object) bool { return o.GetKind() == "ServiceAccount" && !o.Exists }
	if slices.ContainsFunc(p.objects, comesWithRelease) {
		pod.ServiceAccountName = ""
	}
	containers := slices.Concat(pod.Containers, pod.InitContainers)
	return p.prove(ctx, pullCheck{namespace: release.Namespace, labels: p.settings.PodLabels, like: pod, containers: containers})
}

func (p *Plan) applyRelease(ctx context.Context) error {
	release, verb := p.request.Release, "Installing"
	if release.Installed() {
		verb = "Upgrading"
	}
	p.request.Say(fmt.Sprintf("%s the %s.", verb, release))
	if err := release.Apply(ctx, p.values, p.version, p.request.Timeout); err != nil {
		return err
	}
	worker := rollout.Workload{Cluster: release.Cluster, Kind: rollout.Deployment, Namespace: p.worker.Namespace, Name: p.worker.Name}
	return worker.Await(ctx, p.request.Timeout, p.waiting)
}

func (p *Plan) attach(ctx context.Context) error {
	if p.gate == nil {
		return nil
	}
	shown := len(p.gate.Warnings)
	announce := func() {
		p.request.Say(fmt.Sprintf("Restarting the registry %s once, to add the gate.", p.gate.Deployment))
	}
	if _, err := p.gate.Apply(ctx, announce); err != nil {
		return err
	}
	p.Warnings = append(p.Warnings, p.gate.Warnings[shown:]...)
	return p.gate.Confirm(ctx, p.request.Timeout, p.waiting)
}

func (p *Plan) waiting(reason string) { p.request.Say("waiting: " + reason) }
