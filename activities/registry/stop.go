package registry

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
	"github.com/drydock-ops/drydock/kube/stop"
)

// stopped is a registry that an operation scales to zero, instead of giving orders to its gates.
type stopped struct {
	*target
	stop stop.Stop
}

// planStop returns what an operation must stop. It refuses whatever would otherwise go wrong with the registry down.
func (k *Kind) planStop(ctx context.Context, name string, s spec, live *sidecar.Live) (*stop.Set, error) {
	d, cluster := k.workload(s), k.Env.Cluster
	switch {
	case s.Config.AllowStop != nil && !*s.Config.AllowStop:
		return nil, api.Refused("target %s has allowStop: false, so its registry may not be stopped; "+
			"set it to true in the worker's configuration", name)
	case live.CachesInRedis():
		return nil, api.Refused("registry %s keeps its descriptor cache in Redis, where it outlives a stop, "+
			"so the registry would accept a push of a deleted blob "+
			"and store nothing; set REGISTRY_STORAGE_CACHE_BLOBDESCRIPTOR=inmemory on its container", d)
	}
	if err := k.checkMayStop(ctx, name, live.Subject); err != nil {
		return nil, err
	}
	if err := d.CheckRestart(ctx, live); err != nil {
		return nil, err
	}
	if err := d.CheckStop(ctx, live, s.Image, s.Config.Hosts); err != nil {
		return nil, err
	}
	var claims []string
	if s.Store.Claim != "" {
		claims = append(claims, s.Store.Claim)
	}
	set, err := stop.Survey(ctx, cluster, d.Namespace, []stop.Workload{{Kind: stop.Kind(live.Subject.Kind), Name: d.Name}}, claims)
	if err != nil {
		return nil, err
	}
	rehearsal := stopped{
		target: &target{spec: s, kind: k, deployment: d},
		stop:   stop.Stop{Cluster: cluster, Set: set, Scope: kube.Scope{ID: "rehearsal of " + name, Target: name, Namespace: d.Namespace}},
	}
	if err := rehearsal.checkAlone(ctx); err != nil {
		return nil, err
	}
	return &set, rehearsal.stop.Check(ctx)
}

// checkMayStop refuses if the worker lacks a permission that the chart grants only for targets with allowStop.
func (k *Kind) checkMayStop(ctx context.Context, name string, workload corev1.ObjectReference) error {
	rules, err := deploy.StopRules(workload.Kind, workload.Name)
	if err != nil {
		return err
	}
	here, err := k.Env.Cluster.Denied(ctx, workload.Namespace, rules.Namespaced)
	if err != nil {
		return err
	}
	everywhere, err := k.Env.Cluster.Denied(ctx, "", rules.Cluster)
	if err != nil || len(here)+len(everywhere) == 0 {
		return err
	}
	return api.Refused("the worker cannot stop registry %s/%s, because it may not %s; "+
		"set targets.%s.registry.allowStop: true in the chart's values and run helm upgrade",
		workload.Namespace, workload.Name, strings.Join(slices.Concat(here, everywhere), ", "), name)
}

// checkAlone refuses if an operation holds the registry's gates, or if the store would still have a writer once the
// registry has stopped.
func (t *stopped) checkAlone(ctx context.Context) error {
	admission, err := t.deployment.Admission(ctx)
	if err != nil {
		return err
	}
	if err := t.deployment.CheckFree(admission, ""); err != nil {
		return err
	}
	return t.checkOtherWriters(ctx)
}

// checkOtherWriters refuses if anything but the registry can write to a host path, an NFS directory or a bucket.
// Package stop does the same for a PVC, but it does not see these writers, which may be in any namespace.
func (t *stopped) checkOtherWriters(ctx context.Context) error {
	if t.Store.Claim != "" {
		return nil
	}
	if err := t.deployment.CheckCronJobs(ctx, t.Store); err != nil {
		return err
	}
	writers, err := t.volume().Writers(ctx, t.deployment.Cluster, t.stop.JobUID)
	for _, pod := range writers {
		if !t.stop.Set.Owns(&pod) {
			return api.Refused("pod %s/%s %s and is not the registry's; stop it, or %s",
				pod.Namespace, pod.Name, t.volume().Use(), t.volume().Remedy())
		}
	}
	return err
}

// Admission returns the registry's number of replicas.
func (t *stopped) Admission(ctx context.Context) (json.RawMessage, error) {
	if err := t.checkAlone(ctx); err != nil {
		return nil, err
	}
	return t.stop.Admission(ctx)
}

// Close scales the registry to zero.
func (t *stopped) Close(ctx context.Context) error { return t.stop.Close(ctx) }

func (t *stopped) Certify(ctx context.Context, running bool) error {
	if err := t.stop.Certify(ctx, running); err != nil {
		return err
	}
	return t.checkOtherWriters(ctx)
}

// Reopen scales the registry back. Nobody need be asked first, because an interrupted executor leaves every image whole.
func (t *stopped) Reopen(ctx context.Context) error { return t.stop.PutBack(ctx, t.op.Admission) }

func (t *stopped) Watches() []kube.Watch { return t.stop.Watches() }
