package registry

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// access says how an operation reaches a registry's store.
type access struct {
	readOnly bool
	// stop scales the registry to zero. Together with readOnly, it only checks that this would be possible.
	stop bool
}

func (a access) needsGate() bool { return !a.readOnly && !a.stop }

// survey finds where the registry stores its images, on which node the executor must run, and how other writers are
// kept away meanwhile.
func (k *Kind) survey(ctx context.Context, target string, config Config, how access) (s spec, subject corev1.ObjectReference, err error) {
	s = spec{Config: config, Image: k.Env.Image, Warnings: config.Warnings, Gateless: !how.needsGate()}
	d := k.workload(s)
	live, err := d.Read(ctx)
	if err != nil {
		return s, subject, err
	}
	s.Store, s.PullThrough, s.gated, subject = live.Store, live.PullThrough(), live.Gated(), live.Subject
	if s.Image == "" {
		return s, subject, api.Refused("the worker has no image for its executors; set image in its configuration")
	}
	pods, err := d.Pods(ctx, live)
	if err != nil {
		return s, subject, err
	}
	if s.Node, err = d.HostNode(live, pods); err != nil {
		return s, subject, err
	}
	writers, err := s.volume().Writers(ctx, k.Env.Cluster, "")
	if err != nil {
		return s, subject, err
	}
	if s.Store.InBucket() {
		s.Mode = bucketMode(writers)
		_, err = live.Access()
	} else {
		var node string
		s.Mode, node, err = placeSchedulable(ctx, k.Env.Cluster, writers)
		s.Node = cmp.Or(s.Node, node)
	}
	if err != nil {
		return s, subject, err
	}
	if err := k.checkClaim(ctx, s, how, writers); err != nil {
		return s, subject, err
	}
	if s.Gateless {
		// With no gate to copy the user from, only a running pod shows a user that admission or the image has chosen.
		s.RunAs, err = sidecar.RunAs(live.Pod, live.Container, pods)
	}
	if err != nil || !how.stop {
		return s, subject, err
	}
	set, err := k.planStop(ctx, target, s, live)
	if !how.readOnly {
		s.Stop, s.Mode = set, sidecar.Exclusive
	}
	return s, subject, err
}

// checkClaim refuses a PVC that the executor could not mount, so that its pod is not left to wait for it.
func (k *Kind) checkClaim(ctx context.Context, s spec, how access, writers []corev1.Pod) error {
	if s.Store.Claim == "" {
		return nil
	}
	claim, _, err := k.Env.Cluster.ClaimFacts(ctx, s.Config.Namespace, s.Store.Claim)
	if err != nil {
		return err
	}
	unshared := sidecar.CheckClaim(claim)
	switch {
	case how.needsGate():
		return unshared
	case how.readOnly && unshared != nil && len(writers) > 0:
		return api.Refused("PVC %s/%s is ReadWriteOncePod, so nothing can read it while pod %s has it, "+
			"and an operation that only reads never stops the registry; "+
			"to run this one, scale the registry to zero first; to collect without a dry run, use gc with --stop --yes",
			claim.Namespace, claim.Name, writers[0].Name)
	}
	return nil
}

// place chooses the node with the most writers for the executor. Pushes can go on only if all writers are on that node,
// because file locks and modification times are trusted only within one node.
func place(writers []corev1.Pod) (mode sidecar.Mode, node string) {
	count := map[string]int{}
	for _, pod := range writers {
		if name := pod.Spec.NodeName; name != "" {
			count[name]++
			if cmp.Or(cmp.Compare(count[name], count[node]), cmp.Compare(node, name)) > 0 {
				node = name
			}
		}
	}
	if len(count) == 1 {
		return sidecar.Online, node
	}
	return sidecar.Exclusive, node
}
