package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/kubemessage"
	"github.com/drydock-ops/drydock/kube"
)

// Delete requests the deletion of each entry that is not passive, and calls sent once for every entry. It calls allowed
// before each request, and stops if that returns an error. An entry that Kubernetes rejects, or has not accepted by the
// deadline, becomes AppLeft with the reason. No request is in flight when Delete returns. Retries happen here, because
// a workflow's history has no room for an event per object.
func (c *Client) Delete(ctx context.Context, entries []*app.Entry, deadline time.Time, allowed func() error, sent func()) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(deletesInFlight)
	for _, e := range entries {
		_, served := c.Kinds[app.KeyOf(e.AppRef).GroupKind]
		if e.Passive || !served || ctx.Err() != nil {
			sent()
			continue
		}
		group.Go(func() error {
			defer sent()
			for pause := 200 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, 5*time.Second) {
				if err := allowed(); err != nil {
					return err
				}
				err := c.delete(ctx, e)
				if err == nil {
					return nil
				}
				if kube.Rejected(err) || apierrors.IsMethodNotSupported(err) || time.Now().After(deadline) {
					e.State, e.Reason = api.AppLeft, fmt.Sprintf("Kubernetes would not delete it: %.500s", err)
					return nil
				}
				kube.Sleep(ctx, pause)
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (c *Client) delete(ctx context.Context, e *app.Entry) error {
	// Do not cancel the request: it could still take effect after the operation had reported the object as left.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	kind := app.KeyOf(e.AppRef).GroupKind
	options := metav1.NewPreconditionDeleteOptions(e.UID)
	// A workload is deleted in the foreground, so that it is gone only when its pods are. Any other object is deleted
	// in the background, so that its dependents last until its finalizers have finished.
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	if kind != app.Pod && slices.Contains(app.Workloads, kind) {
		options.PropagationPolicy = new(metav1.DeletePropagationForeground)
	}
	err := c.at(shelf{kind, e.Namespace}).Delete(ctx, e.Name, *options)
	if kubemessage.OtherUID(err) {
		return nil // The name belongs to a new object, which Await will report as replaced.
	}
	return kube.IgnoreNotFound(err)
}

// Await watches the entries until each is gone or needs no more waiting, and updates their states. After the deadline
// it checks once more and returns. It calls waiting with the number of remaining entries, and one of them.
func (c *Client) Await(
	ctx context.Context, entries []*app.Entry, deadline time.Time, planned func(uid string) bool, waiting func(int, *app.Entry),
) error {
	refs := make([]api.AppRef, len(entries))
	for i, e := range entries {
		refs[i] = e.AppRef
	}
	remaining := len(entries)
	for s, indexes := range byShelf(refs) {
		w := &wait{Client: c, shelf: s, options: narrowed(refs, indexes), pending: map[string]*app.Entry{}, planned: planned}
		for _, i := range indexes {
			w.pending[entries[i].Name] = entries[i]
		}
		remaining -= len(indexes)
		w.report = func(e *app.Entry) { waiting(remaining+len(w.pending), e) }
		if err := w.run(ctx, deadline); err != nil {
			return err
		}
	}
	return nil
}

type wait struct {
	*Client
	shelf
	options metav1.ListOptions
	pending map[string]*app.Entry
	planned func(uid string) bool
	report  func(*app.Entry)
}

func (w *wait) run(ctx context.Context, deadline time.Time) error {
	for ctx.Err() == nil {
		late := time.Now().After(deadline)
		version, err := w.look(ctx)
		switch {
		case err != nil && ctx.Err() == nil && (late || kube.Rejected(err)):
			for _, e := range w.pending {
				e.State, e.Reason = api.AppUnknown, err.Error()
			}
			return nil
		case err == nil && (late || len(w.pending) == 0):
			return nil
		case err != nil || !w.watch(ctx, version, deadline):
			kube.Sleep(ctx, time.Second)
		}
		if len(w.pending) == 0 {
			return nil
		}
	}
	return ctx.Err()
}

func (w *wait) look(ctx context.Context) (version string, err error) {
	var objects []*app.Object
	if why := w.Blind(w.kind); why != "" {
		return "", errors.New(why)
	}
	if _, served := w.Kinds[w.kind]; served {
		objects, version, err = w.list(ctx, w.shelf, w.options, func(o *app.Object) bool { return w.pending[o.Name] != nil })
		if err != nil {
			return "", err
		}
	}
	if err := w.addSpecFinalizers(ctx, objects); err != nil {
		return "", err
	}
	live := make(map[string]*app.Object, len(objects))
	for _, o := range objects {
		live[o.Name] = o
	}
	for name := range w.pending {
		w.observe(name, live[name])
	}
	return version, nil
}

func (w *wait) observe(name string, o *app.Object) {
	e := w.pending[name]
	if e != nil && e.Observe(o, w.planned) {
		delete(w.pending, name)
	}
}

// watch follows changes from a list's resource version. It returns false if the watch failed or ended early.
func (w *wait) watch(ctx context.Context, version string, deadline time.Time) bool {
	// A watch can stop delivering events without ending, so the caller lists again at least every 30 seconds.
	ctx, stop := context.WithTimeout(ctx, min(time.Until(deadline), 30*time.Second))
	defer stop()
	options := w.options
	options.ResourceVersion = version
	stream, err := w.at(w.shelf).Watch(ctx, options)
	if err != nil {
		return ctx.Err() != nil
	}
	defer stream.Stop()
	for len(w.pending) > 0 {
		for _, e := range w.pending {
			w.report(e)
			break
		}
		event := <-stream.ResultChan()
		meta, ok := event.Object.(*metav1.PartialObjectMetadata)
		switch {
		case !ok:
			return ctx.Err() != nil
		case event.Type == watch.Deleted:
			w.observe(meta.Name, nil)
		default:
			w.observe(meta.Name, app.Describe(w.kind, &meta.ObjectMeta, w.label))
		}
	}
	return true
}
