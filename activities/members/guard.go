package members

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
	pods "github.com/drydock-ops/drydock/kube/members"
)

// Guard keeps the finalizers on the targets' pods, and starts a retirement when one is due. Every worker
// runs it: all that it does can be done twice. It logs what goes wrong, and never fails the worker.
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

// complaints logs an error once, and not each time that it is met.
type complaints struct{ last string }

func (c *complaints) about(ctx context.Context, err error) {
	if err == nil {
		c.last = ""
	} else if ctx.Err() == nil && err.Error() != c.last {
		c.last = err.Error()
		zerolog.Ctx(ctx).Warn().Err(err).Msg("the members' guard will try again")
	}
}

// guard is one target's.
type guard struct {
	env    activities.Env
	target string
	config Config
}

// run acts on the present state and not on changes, so it catches up however long it was away.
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
		// Only an informer that has stopped refuses a handler.
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(_, now any) { wake(now) }})
		watching.Go(func() { informer.RunWithContext(ctx) })
	}
	if !cache.WaitForCacheSync(ctx.Done(), podCache.HasSynced, claimCache.HasSynced) {
		return
	}
	claims := listers.NewPersistentVolumeClaimLister(claimCache.GetIndexer()).PersistentVolumeClaims(g.config.Namespace)
	claim := func(name string) *corev1.PersistentVolumeClaim {
		found, _ := claims.Get(name) // nil is a claim that is gone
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
	has := slices.Contains(pod.Finalizers, pods.Finalizer(g.target))
	wanted := g.config.guarded() && g.config.selects(pod.Labels)
	switch trigger := g.config.trigger(pod, claim); {
	case has && !wanted:
		return pods.Release(ctx, g.env.Cluster, pod, g.target)
	case !has && wanted && pod.DeletionTimestamp == nil:
		return pods.Guard(ctx, g.env.Cluster, pod, g.target)
	case has && trigger != "":
		if err := g.retire(ctx, pod, trigger); err != nil {
			return fmt.Errorf("starting the retirement of pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return nil
}
