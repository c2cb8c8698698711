package undo

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app/undo"
	"github.com/drydock-ops/drydock/kube"
)

// Options say how an undo runs.
type Options struct {
	// Timeout is how long the objects of one wave may be tried again, and PVCs may take to be bound.
	Timeout time.Duration
	// Allowed is asked before each set of writes, and stops the undo with its error.
	Allowed func(context.Context) error
	// Progress may be called from several goroutines.
	Progress func(api.Progress)
}

// Run carries out the plan, and stops after the first step that leaves an object behind. Outcome then says how far it came.
// Run returns an error only if it was stopped from outside.
func (u *Undo) Run(ctx context.Context, options Options) error {
	r := &run{Undo: u, Options: options}
	for _, o := range u.objects {
		if o.planned {
			r.total++
		}
	}
	for rest := u.objects; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(o *object) bool { return o.Stage != rest[0].Stage || o.Height != rest[0].Height })
		if end < 0 {
			end = len(rest)
		}
		if err := r.step(ctx, rest[:end]); err != nil {
			return err
		}
		if slices.ContainsFunc(u.objects, func(o *object) bool { return o.err != nil }) {
			return nil
		}
		rest = rest[end:]
	}
	return nil
}

type run struct {
	*Undo
	Options
	done  atomic.Int64
	total int64
}

// step creates objects that do not depend on each other, binds the PVCs among them, and settles every object whose owners
// are there by now.
func (r *run) step(ctx context.Context, objects []*object) error {
	stage := objects[0].Stage
	r.Progress(api.Progress{Phase: "creating " + stage.String(), Done: r.done.Load(), Total: r.total, Unit: "objects"})
	planned := those(objects, func(o *object) bool { return o.planned })
	if stage == undo.StageAdmission {
		r.awaitBackends(ctx, planned, r.Timeout)
	}
	err := r.each(ctx, planned, func(ctx context.Context, o *object, owners ownership) error {
		err := r.create(ctx, o, owners)
		if err == nil {
			r.Progress(api.Progress{Phase: "creating " + stage.String(), Done: r.done.Add(1), Total: r.total, Unit: "objects"})
		}
		return err
	})
	if err != nil {
		return err
	}
	claims := those(objects, func(o *object) bool { return o.volume != "" && o.err == nil })
	err = r.each(ctx, claims, func(ctx context.Context, o *object, _ ownership) error { return r.bind(ctx, o) })
	if err != nil {
		return err
	}
	ready := those(r.objects, func(o *object) bool { return o.err == nil && o.unsettled() && !r.ownersOf(o).pending })
	return r.each(ctx, ready, r.settle)
}

func those(objects []*object, wanted func(*object) bool) (chosen []*object) {
	for _, o := range objects {
		if wanted(o) {
			chosen = append(chosen, o)
		}
	}
	return chosen
}

// each calls write for the objects in parallel, and marks as left those for which it keeps failing.
func (r *run) each(ctx context.Context, objects []*object, write func(context.Context, *object, ownership) error) error {
	if len(objects) == 0 {
		return nil
	}
	if err := r.Allowed(ctx); err != nil {
		return err
	}
	owners := make([]ownership, len(objects))
	for i, o := range objects {
		owners[i] = r.ownersOf(o)
	}
	deadline := time.Now().Add(r.Timeout)
	var writing errgroup.Group
	writing.SetLimit(inFlight)
	for i, o := range objects {
		var watches []kube.Watch
		if o.volume != "" {
			watches = r.bindWatches(o)
		}
		writing.Go(func() error {
			err := persist(ctx, deadline, func(ctx context.Context) error { return write(ctx, o, owners[i]) }, watches...)
			if err != nil && ctx.Err() == nil {
				o.state, o.reason, o.err = api.AppLeft, harmless(err), err
			}
			return ctx.Err()
		})
	}
	return writing.Wait()
}

// persist calls try until it succeeds, fails for good, or the deadline has passed. It tries at least once.
func persist(ctx context.Context, deadline time.Time, try func(context.Context) error, watches ...kube.Watch) error {
	var last error
	// Until's own error adds nothing to that of the last attempt.
	_ = kube.Until(ctx, max(time.Until(deadline), time.Nanosecond), func(ctx context.Context) error {
		last = try(ctx)
		if last == nil || kube.Rejected(last) || apierrors.IsUnauthorized(last) || api.CauseOf(last) != "" {
			return last
		}
		return kube.Waiting("trying again")
	}, watches...)
	return last
}

// harmless describes an error without the API server's words, which may quote a secret.
func harmless(err error) string {
	switch reason := apierrors.ReasonForError(err); {
	case kube.IsWaiting(err), api.CauseOf(err) != "":
		return err.Error()
	case reason != "":
		return "the API server answered " + string(reason)
	}
	return "the request failed"
}
