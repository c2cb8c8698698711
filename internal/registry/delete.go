package registry

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// DeleteOptions configures Delete.
type DeleteOptions struct {
	Request api.RegistryDeleteRequest `json:"request"`
	// Settings are those that a collection of the same store would have. Their rules protect nothing, and are only pointed
	// out. Approved and PlannedAt come from the report of a dry run.
	Settings Options `json:"settings"`
	// LeastAge is the target's limits.minAge, which protects even what is named.
	LeastAge api.Duration `json:"leastAge,omitempty"`
}

// Validate returns a BadInput error if a name or a setting is malformed.
func (o DeleteOptions) Validate() error {
	_, err := newNaming(o)
	return cmp.Or(err, o.Settings.validate())
}

// Delete removes the images that a request names, and nothing else. The report's list of images is complete. If it fails or
// is canceled halfway, the report says what it did until then.
func Delete(ctx context.Context, root string, opts DeleteOptions, progress func(api.Progress)) (api.RegistryDeleteReport, error) {
	d := &deletion{DeleteOptions: opts, observer: &observer{report: progress}, store: stores.At(root), sleep: sleep.For}
	return d.perform(ctx)
}

const (
	// mostRounds limits how often a deletion scans the store for an image that clients keep using.
	mostRounds = 6
	// claimPatience is how long a deletion waits in all for claims on tags and manifests to run out.
	claimPatience = time.Minute
)

// deletion is what lasts through all rounds of one Delete. Most take one round. Another follows if something was spared only
// because it had just been used.
type deletion struct {
	DeleteOptions
	*observer
	store store.Store
	// writer is nil in a dry run.
	writer store.Writer
	sleep  func(context.Context, time.Duration) error

	naming naming
	// planned has the keys of the tags and manifests that may go. A confirmed plan sets it, or else the first round.
	planned map[string]bool
	// The first round finds these digests: of the manifests that were named, of all the images' manifests, and of all their blobs.
	tops, manifests, blobs map[layout.Digest]bool
	// unfinished is an erasure's latest round, from its first change until nothing is left that a repeat could erase.
	unfinished *round

	result api.RegistryDeleteReport
	// listed has the keys of result.Images.
	listed map[string]bool
}

// isImage reports whether a digest is that of a named image, or of one of its platforms or signatures.
func (d *deletion) isImage(digest layout.Digest) bool { return d.tops[digest] || d.manifests[digest] }

func (d *deletion) perform(ctx context.Context) (api.RegistryDeleteReport, error) {
	defer d.store.Close() // This is for a panic.
	d.result = api.RegistryDeleteReport{DryRun: d.Request.DryRun, Now: d.Request.Now, PlannedAt: d.Settings.PlannedAt}
	d.planned, d.listed = d.Settings.approvedKeys(), map[string]bool{}
	d.tops, d.manifests, d.blobs = map[layout.Digest]bool{}, map[layout.Digest]bool{}, map[layout.Digest]bool{}
	err := d.open(ctx)
	if err == nil {
		err = d.run(ctx)
	}
	_ = d.store.Close() // Closing may make requests and give warnings, which belong in the report.
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return d.finalReport(), err
}

func (d *deletion) open(ctx context.Context) (err error) {
	if err := d.Settings.validate(); err != nil {
		return err
	}
	if d.naming, err = newNaming(d.DeleteOptions); err != nil {
		return err
	}
	d.Settings.DryRun = d.Request.DryRun
	d.writer, err = openToCollect(ctx, preview(ctx, d.store), &d.Settings)
	return err
}

func (d *deletion) run(ctx context.Context) error {
	err := d.runRounds(ctx)
	if err != nil && d.unfinished != nil {
		d.unfinished.adviseRetry(ctx)
	}
	return err
}

func (d *deletion) runRounds(ctx context.Context) error {
	patience := claimPatience
	if d.Request.Now {
		patience += 2 * api.ErasureMargin.Std() // A download that is under way starts the margin anew.
	}
	for number := 1; ; number++ {
		r, err := d.planRound(ctx, number == 1)
		if err != nil {
			return err
		}
		if number == 1 {
			r.pointOut()
			err = r.refusal()
		}
		if d.Request.DryRun {
			r.foresee()
			return cmp.Or(ctx.Err(), err)
		}
		if err != nil {
			return err
		}
		err = r.carryOut(ctx)
		r.count()
		if err != nil {
			return err
		}
		wait := r.retryAfter()
		if patience -= wait; wait == 0 || patience < 0 || number == mostRounds {
			return r.conclude(ctx)
		}
		d.Begin(fmt.Sprintf("waiting %s, because the image was used so recently", wait.Round(time.Second)), 0)
		if err := d.sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// carryOut removes the round's garbage from the top down, as a collection does.
func (r *round) carryOut(ctx context.Context) (err error) {
	r.keepLayersWithinMargin()
	if err := r.record(ctx); err != nil {
		keepEach(r.garbage, causeCanceled)
		return err
	}
	sweep := r.d.writer.BeginSweep(r.graph, r.cutoff(), r.observer)
	r.Begin("removing", len(r.garbage))
	for _, wave := range r.waves {
		r.keepManifestsForRetry(wave)
		sweep.SetCutoff(r.cutoffOf(wave[0]))
		if err = r.removeWave(ctx, r.d.store, sweep, wave); err != nil {
			break
		}
	}
	keepEach(r.garbage, causeCanceled)
	sweep.SetCutoff(time.Unix(0, 0)) // What else has aged, such as a temporary file, was not named.
	r.emptied = sweep.End(ctx, r.emptiedRepositories())
	if !r.d.Request.Now {
		r.trimJournal(context.WithoutCancel(ctx), r.d.writer)
	}
	return cmp.Or(ctx.Err(), err)
}

// record writes the round's journal before anything is removed. An erasure writes one too, if it can, so that a repeat of the
// command still finds the image after a crash.
func (r *round) record(ctx context.Context) error {
	r.planJournal()
	if r.d.Request.Now {
		r.d.unfinished = r
		r.markErasure()
	}
	if r.journal == nil {
		return nil
	}
	err := save(ctx, r.d.writer, r.journal)
	if err == nil || r.d.Request.Now {
		return ctx.Err()
	}
	return api.Refused("cannot write the undo journal: %v; make room on the volume, or add --now to erase the images for good",
		layout.WithoutPath(err))
}

func (r *round) planJournal() {
	r.aside.window = cmp.Or(r.opts.undoWindow(), api.DefaultUndoWindow.Std())
	r.journal, r.aside.saved = r.journalOf(where(r.garbage, (*graph.Node).Garbage))
	if r.d.Request.Now {
		r.aside.saved = nil
	}
}

// cutoffOf gives a tag or manifest no minimum age but the target's limit. A request that overlaps the scan still spares it.
func (r *round) cutoffOf(n *graph.Node) time.Time {
	if n.Kind == graph.Tag || n.Kind == graph.Revision {
		return claim.Cutoff(r.graph.Started, r.d.LeastAge.Std())
	}
	return r.cutoff()
}

// keepLayersWithinMargin protects the layers that a push in progress may rely on. A blob that is only set aside needs no margin.
func (r *round) keepLayersWithinMargin() {
	r.keepRecent(func(n *graph.Node) bool {
		return n.Kind == graph.Layer || n.Kind == graph.Upload || isBlob(n) && (r.d.Request.Now || n.State != graph.Present)
	})
}

// retryAfter returns how long to wait for another round, or 0 if none would help. Tags and manifests do not wait for the layers.
func (r *round) retryAfter() time.Duration {
	spared := where(r.garbage, func(n *graph.Node) bool {
		return n.Cause == causeClaimed || n.Cause != nil && n.Cause.Reason == api.KeptRecent
	})
	awaited := where(spared, isTagOrManifest)
	if len(awaited) == 0 && r.d.Request.Now {
		awaited = where(spared, func(n *graph.Node) bool { return n.Kind == graph.Upload || r.d.blobs[n.Target()] })
	}
	if len(awaited) == 0 {
		return 0
	}
	const clockError = time.Second
	// The scan has not seen a use that came after it, so the next round must not begin at once.
	return max(r.untilOld(awaited)-time.Since(r.began), claim.Slack) + clockError
}

// untilOld returns how long after the scan's start all of these nodes have passed their cutoffs.
func (r *round) untilOld(nodes []*graph.Node) (wait time.Duration) {
	for _, n := range nodes {
		wait = max(wait, time.Unix(0, max(n.Used, n.Claimed())).Sub(r.cutoffOf(n)))
	}
	return wait
}

func isTagOrManifest(n *graph.Node) bool { return isTag(n) || isManifest(n) }
