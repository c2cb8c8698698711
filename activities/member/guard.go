package member

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	informers "k8s.io/client-go/informers/core/v1"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/kube"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// Guard keeps a finalizer on the pods of each target, and starts a retirement when a pod or its PVC is deleted. Every
// worker runs it, which is safe because all of its actions are idempotent. It logs its errors and never fails the
// worker.
func (k *Kind) Guard(ctx context.Context) error {
	var running sync.WaitGroup
	for name, config := range k.Targets {
		running.Go(func() { (&guard{env: k.Env, target: name, config: config}).run(ctx) })
	}
	var complaint complaints
	for ; ctx.Err() == nil; kube.Sleep(ctx, rollCall) {
		complaint.about(ctx, k.callRoll(ctx, time.Now()))
	}
	running.Wait()
	return nil
}

// complaints logs an error only if it differs from the previous one, so that a lasting problem does not flood the log.
type complaints struct{ last string }

func (c *complaints) about(ctx context.Context, err error) {
	if err == nil {
		c.last = ""
	} else if ctx.Err() == nil && err.Error() != c.last {
		c.last = err.Error()
		zerolog.Ctx(ctx).Warn().Err(err).Msg("guarding the database members' pods failed, and will be retried")
	}
}

// guard is the controller that watches the pods and PVCs of one target.
type guard struct {
	env    activities.Env
	target string
	config Config
}

// run reconciles the current state of every pod, and does not rely on seeing each change. It therefore catches up with
// whatever happened while no worker was running.
func (g *guard) run(ctx context.Context) {
	podCache := informers.NewPodInformer(g.env.Cluster, g.config.Namespace, 0, cache.Indexers{})
	claimCache := informers.NewPersistentVolumeClaimInformer(g.env.Cluster, g.config.Namespace, 0, cache.Indexers{})
	changed := make(chan struct{}, 1)
	wake := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	for _, informer := range []cache.SharedIndexInformer{podCache, claimCache} {
		// AddEventHandler fails only on an informer that has stopped, and this one has not been started.
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(_, now any) { wake(now) },
		})
		watching.Go(func() { informer.RunWithContext(ctx) })
	}
	if !cache.WaitForCacheSync(ctx.Done(), podCache.HasSynced, claimCache.HasSynced) {
		return
	}
	claims := listers.NewPersistentVolumeClaimLister(claimCache.GetIndexer()).PersistentVolumeClaims(g.config.Namespace)
	claim := func(name string) *corev1.PersistentVolumeClaim {
		found, _ := claims.Get(name) // The only error is "not found", for which the caller expects nil.
		return found
	}
	var complaint complaints
	for ctx.Err() == nil {
		all, err := listers.NewPodLister(podCache.GetIndexer()).List(labels.Everything())
		for _, pod := range all {
			err = errors.Join(err, g.reconcile(ctx, pod, claim))
		}
		complaint.about(ctx, err)
		select {
		case <-changed:
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

func (g *guard) reconcile(ctx context.Context, pod *corev1.Pod, claim func(string) *corev1.PersistentVolumeClaim) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	has := slices.Contains(pod.Finalizers, kubemember.Finalizer(g.target))
	wanted := g.config.guarded() && g.config.selects(pod.Labels)
	trigger := g.config.trigger(pod, claim)
	switch {
	case has && !wanted:
		return kubemember.Release(ctx, g.env.Cluster, pod, g.target)
	case !has && wanted && pod.DeletionTimestamp == nil:
		return kubemember.Guard(ctx, g.env.Cluster, pod, g.target)
	case has && trigger != "":
		if err := g.retire(ctx, pod, trigger); err != nil {
			return fmt.Errorf("starting the retirement of pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return nil
}
