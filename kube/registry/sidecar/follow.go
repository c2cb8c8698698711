package sidecar

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/drydock-ops/drydock/kube"
)

const (
	// relist is how often the watch is restarted. It limits how long a silently dead connection can hide a change.
	relist         = time.Minute
	requestTimeout = 10 * time.Second
	retryInterval  = time.Second
)

// Pauser is the part of a gate that holds back writes. Pause returns once the writes in flight have finished.
type Pauser interface {
	Pause(ctx context.Context) error
	Resume()
}

// Follower makes one pod's gate obey the admission: the ConfigMap in which the worker says whether clients may write.
type Follower struct {
	Client kubernetes.Interface
	// Namespace and Name identify both the admission ConfigMap and the Lease in which the gate acknowledges it.
	Namespace, Name string
	PodUID, Node    string
	// SELinuxLevel, if set, is reported with each acknowledgement.
	SELinuxLevel string
	// Gate must start paused, because a collection may already be running.
	Gate Pauser
	Log  zerolog.Logger
}

// Run follows the admission until ctx ends. While the API server is unreachable, the gate keeps its current state. That
// is safe, because an operation does not begin its work until every gate has acknowledged it.
func (f *Follower) Run(ctx context.Context) {
	var last Admission
	var obeying sync.WaitGroup
	abandon := func() {}
	defer obeying.Wait()
	seen := func(a Admission) {
		abandon()
		obeying.Wait()
		if a != last {
			f.Log.Info().Str("mode", string(a.Mode)).Int64("epoch", a.Epoch).Str("operation", a.Operation).
				Bool("writes", a.Admits(f.Node)).Msg("admission")
		}
		ctx, cancel := context.WithCancel(ctx) //nolint:gosec // The next admission or the parent context cancels it.
		last, abandon = a, cancel
		obeying.Go(func() { f.obey(ctx, a) })
	}
	for ctx.Err() == nil {
		if err := f.watch(ctx, seen); err != nil && ctx.Err() == nil {
			f.Log.Warn().Err(err).Bool("writes", last.Admits(f.Node)).
				Msg("cannot read the admission ConfigMap, so the gate keeps its current state; retrying")
		}
		kube.Sleep(ctx, retryInterval)
	}
}

// watch reports the admission as it is now, and then each change, until the stream ends.
func (f *Follower) watch(ctx context.Context, seen func(Admission)) error {
	configs, named := f.Client.CoreV1().ConfigMaps(f.Namespace), kube.Named(f.Name)
	listing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// A list without a resourceVersion is never served from a stale cache.
	list, err := configs.List(listing, named)
	if err != nil {
		return err
	}
	var config *corev1.ConfigMap
	if len(list.Items) > 0 {
		config = &list.Items[0]
	}
	seen(admissionIn(config))

	ctx, stop := context.WithTimeout(ctx, relist+requestTimeout)
	defer stop()
	named.ResourceVersion, named.TimeoutSeconds = list.ResourceVersion, new(int64(relist/time.Second))
	stream, err := configs.Watch(ctx, named)
	if err != nil {
		return err
	}
	defer stream.Stop()
	defer context.AfterFunc(ctx, stream.Stop)()
	for event := range stream.ResultChan() {
		config, ok := event.Object.(*corev1.ConfigMap)
		if !ok {
			return nil // The watch has expired, so the caller must list again.
		}
		if event.Type == watch.Deleted {
			config = nil
		}
		seen(admissionIn(config))
	}
	return nil
}

// obey pauses or resumes the gate. It acknowledges an operation's admission only once that has taken effect.
func (f *Follower) obey(ctx context.Context, a Admission) {
	if a.Admits(f.Node) {
		f.Gate.Resume()
	} else if f.Gate.Pause(ctx) != nil {
		return
	}
	for a.Mode != Open && ctx.Err() == nil {
		err := f.acknowledge(ctx, a.Epoch)
		if err == nil || ctx.Err() != nil {
			return
		}
		f.Log.Warn().Err(err).Msg("cannot acknowledge the admission in the Lease; retrying")
		kube.Sleep(ctx, retryInterval)
	}
}

func (f *Follower) acknowledge(ctx context.Context, epoch int64) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	annotations := fmt.Sprintf(`%q:"%d"`, acknowledgementPrefix+f.PodUID, epoch)
	if f.SELinuxLevel != "" {
		annotations += fmt.Sprintf(`,%q:%q`, levelPrefix+f.PodUID, f.SELinuxLevel)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%s}}}`, annotations)
	_, err := f.Client.CoordinationV1().Leases(f.Namespace).Patch(ctx, f.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
