package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// WaveInput names one wave of an operation's plan. A wave is a set of objects that must be gone before the next starts.
type WaveInput struct {
	ID   string `json:"id"`
	Wave int    `json:"wave"`
}

// wave is the state of one attempt to delete one wave.
type wave struct {
	*run
	number  int
	grant   grant
	entries []app.Entry
	// members are the wave's entries that have not been deleted yet.
	members []*app.Entry
	timeout api.Duration
	// world is the cluster as guard read it, just before the deletes.
	world *app.World
}

// AppDeleteWave checks the live cluster against the granted plan once more, deletes one wave, and
// returns when all of it is confirmed gone.
func (a *Activities) AppDeleteWave(ctx context.Context, in WaveInput) error {
	g, err := grants(a.Env.Ledger).Get(ctx, in.ID)
	if err != nil || g.Done >= in.Wave {
		return err
	}
	r, err := a.active(ctx, in.ID)
	if err != nil {
		return err
	}
	w := &wave{run: r, number: in.Wave, grant: g, timeout: cmp.Or(r.request.Timeout, api.DefaultAppTimeout)}
	if w.entries, err = loadEntries(ctx, a.Env.Ledger, in.ID); err != nil {
		return err
	}
	for i, e := range w.entries {
		if e.Wave == in.Wave && unsettled(e.State) {
			w.entries[i].State = api.AppPlanned
			w.members = append(w.members, &w.entries[i])
		}
	}
	if err := w.guard(ctx); err != nil {
		return err
	}
	if err := w.begin(ctx); err != nil {
		return err
	}
	if err := w.delete(ctx); err != nil {
		return err
	}
	failure := w.failure()
	return cmp.Or(w.advance(ctx, func(g *grant) {
		if failure == nil {
			g.Done = max(g.Done, w.number)
		}
	}, true), failure)
}

// begin keeps what an undo needs, and then records that the wave may send its deletes.
func (w *wave) begin(ctx context.Context) error {
	err := w.keep(ctx)
	if err == nil {
		err = w.advance(ctx, func(g *grant) { g.Begun = max(g.Begun, w.number) }, false)
	}
	if err != nil {
		// An attempt that has outlived its operation removes what it has just made. In any other case Restore does that.
		_ = w.dropUnused(context.WithoutCancel(ctx))
		return err
	}
	return w.takeOverHolds(ctx)
}

func unsettled(state api.AppState) bool {
	return slices.Contains([]api.AppState{api.AppPlanned, api.AppStuck, api.AppLeft, api.AppUnknown}, state)
}

// advance stores the wave's progress. It changes nothing if another attempt has already finished the wave.
func (w *wave) advance(ctx context.Context, change func(*grant), withEntries bool) error {
	return w.write(ctx, func(l *ledger.Ledger) error {
		g, err := grants(l).Get(ctx, w.op.ID)
		if err != nil || g.Done >= w.number {
			return err
		}
		if err := w.saveEntries(ctx, l, w.entries, func(i int) bool { return withEntries && w.entries[i].Wave == w.number }); err != nil {
			return err
		}
		change(&g)
		return w.saveGrant(ctx, l, g)
	})
}

func (w *wave) guard(ctx context.Context) error {
	progress(ctx, w.phase("checking"), 0, 0, "")
	var refs []api.AppRef
	for _, e := range w.entries {
		if e.Wave >= w.number {
			refs = append(refs, e.AppRef)
		}
	}
	err := w.connect(ctx)
	if err == nil {
		w.world, err = w.cluster.Survey(ctx, refs, w.grant.Wide)
	}
	var objections []string
	switch {
	case kube.Rejected(err):
		objections = []string{err.Error()}
	case err != nil:
		return err
	default:
		objections = app.Guard(w.world, w.entries, w.number)
	}
	switch {
	case len(objections) == 0:
		return nil
	case w.grant.Begun == 0:
		return api.Refused("nothing was changed: %s; run drydock app preview for a new plan", app.Some(objections))
	}
	return api.Failed("stopped before wave %d: %s; run drydock app preview to see what is left", w.number, app.Some(objections))
}

func (w *wave) phase(doing string) string {
	return fmt.Sprintf("wave %d of %d, %s %s", w.number, len(w.report.Waves), doing, w.report.Waves[w.number-1].Title)
}

// delete removes the wave in layers, owners before their dependents, and stops at the first layer that does not
// disappear. The layers stay in one activity because all of them rely on the snapshot of the cluster that guard took.
func (w *wave) delete(ctx context.Context) error {
	planned := app.Planned(w.entries)
	for rest := w.members; len(rest) > 0; {
		before := len(w.members) - len(rest)
		end := slices.IndexFunc(rest, func(e *app.Entry) bool { return e.Depth != rest[0].Depth })
		if end < 0 {
			end = len(rest)
		}
		gone, err := w.deleteLayer(ctx, rest[:end], before, planned)
		rest = rest[end:]
		if err != nil {
			return err
		}
		if !gone {
			// With foreground deletion an owner waits for its dependents, so look at those once to report which one is
			// stuck.
			return w.cluster.Await(ctx, rest, time.Time{}, planned, nil)
		}
	}
	return nil
}

// deleteLayer deletes one layer and waits for it. It repeats a rejected delete as long as the other objects disappear,
// because a webhook may protect an object only while another refers to it. That retry stays out of the workflow because
// it is decided object by object. done is the number of the wave's objects that are already gone.
func (w *wave) deleteLayer(ctx context.Context, layer []*app.Entry, done int, planned func(string) bool) (gone bool, err error) {
	allowed, deleting, timeout := w.allowed(ctx), w.phase("deleting"), activities.Remaining(ctx, w.timeout)
	for len(layer) > 0 {
		newcomers, err := w.cluster.Newcomers(ctx, layer, w.world)
		if len(newcomers) > 0 {
			return false, api.Failed("stopped in wave %d, because these objects have just appeared and are not in the plan: %s; "+
				"run drydock app preview to see what is left", w.number, app.Some(newcomers))
		}
		if err != nil {
			return false, err
		}
		var sent atomic.Int64
		err = w.cluster.Delete(ctx, layer, time.Now().Add(timeout), allowed, func() {
			progress(ctx, deleting, done+int(sent.Add(1)), len(w.members), "")
		})
		if err != nil {
			return false, err
		}
		var asked, denied []*app.Entry
		for _, e := range layer {
			if e.State == api.AppLeft {
				denied = append(denied, e)
			} else {
				asked = append(asked, e)
			}
		}
		done += len(asked)
		err = w.cluster.Await(ctx, asked, time.Now().Add(timeout), planned, func(left int, e *app.Entry) {
			progress(ctx, deleting, done-left, len(w.members), "waiting for "+holdUp(e))
		})
		if err != nil || len(asked) == 0 || slices.ContainsFunc(asked, func(e *app.Entry) bool { return unsettled(e.State) }) {
			return false, err
		}
		for _, e := range denied {
			e.State, e.Reason = api.AppPlanned, ""
		}
		layer = denied
	}
	return true, nil
}

// allowed returns a function that asks the ledger whether the operation is still active. Deletes that start within 50
// ms of each other share one answer.
func (w *wave) allowed(ctx context.Context) func() error {
	const fresh = 50 * time.Millisecond
	var mu sync.Mutex
	var asked time.Time
	var answer error
	return func() error {
		mu.Lock()
		defer mu.Unlock()
		if answer == nil && time.Since(asked) > fresh {
			_, answer = loadActive(ctx, w.env.Ledger, w.op.ID)
			asked = time.Now()
		}
		return answer
	}
}

func (w *wave) failure() error {
	var held, rest []string
	for _, e := range w.members {
		switch {
		case !unsettled(e.State):
		case e.State == api.AppPlanned:
			rest = append(rest, holdUp(e))
		default:
			held = append(held, holdUp(e))
		}
	}
	if len(held)+len(rest) == 0 {
		return nil
	}
	return api.Failed("wave %d could not be deleted (timeout %s): %s; "+
		"no finalizer was removed, so fix the cause and run drydock app delete again to continue",
		w.number, w.timeout, app.Some(append(held, rest...)))
}

// holdUp says why an object is still there.
func holdUp(e *app.Entry) string {
	var why []string
	switch {
	case e.State == api.AppLeft, e.State == api.AppUnknown:
		why = []string{e.Reason}
	case e.State == api.AppStuck && len(e.Finalizers) > 0:
		for _, f := range e.Finalizers {
			why = append(why, "held by "+f.String())
		}
	case e.State == api.AppStuck:
		why = []string{"which is terminating"}
	case e.Passive && e.Kind == app.PersistentVolume.Kind:
		why = []string{"which its provisioner has not reclaimed"}
	}
	return strings.Join(append([]string{e.String()}, why...), ", ")
}

// AppCheckComplete fails if some of the app's objects could not be seen, and so may still be there.
func (a *Activities) AppCheckComplete(ctx context.Context, id string) error {
	entries, err := loadEntries(ctx, a.Env.Ledger, id)
	var unknown []string
	for _, e := range entries {
		if e.State == api.AppUnknown {
			unknown = append(unknown, e.String()+": "+e.Reason)
		}
	}
	if err != nil || len(unknown) == 0 {
		return err
	}
	return api.Failed("the other objects were deleted, but these could not be read and may still exist: %s; "+
		"run drydock app delete again once their API answers", app.Some(unknown))
}
