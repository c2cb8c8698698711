package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/source"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

// RepairOptions configures Repair. DryRun, Offline and Remote mean the same as in Options.
type RepairOptions struct {
	DryRun  bool `json:"dryRun,omitempty"`
	Offline bool `json:"offline,omitempty"`
	Remote  bool `json:"remote,omitempty"`
	// From are the registries to fetch from, as source.Validate takes them.
	From []string `json:"from,omitempty"`
	// Authorities are certificates in PEM that those registries may use.
	Authorities []byte `json:"-"`
	// Plan, unless it is nil, names the only files that may be changed. Of the tags that look sound, only its files are hashed.
	Plan RepairPlan `json:"plan"`
	// CacheIsOff says that the registry is known to have no descriptor cache.
	CacheIsOff bool `json:"cacheIsOff,omitempty"`
}

// Repair mends what a deep Check finds. The report's list is complete. If a real run leaves a tag broken, it returns an
// api.Failed error together with the report.
func Repair(ctx context.Context, root string, opts RepairOptions, progress func(api.Progress)) (api.RegistryRepairReport, error) {
	r := &repairing{observer: &observer{report: progress}, store: stores.At(root), opts: opts, flaws: map[string]*flaw{}}
	err := r.run(ctx)
	_ = r.store.Close() // Closing may make requests and give warnings, which belong in the report.
	report := r.summarize()
	if err != nil {
		return report, cmp.Or(ctx.Err(), err)
	}
	// A dry run that has something to mend must succeed, or nothing could be mended while one directory is unreadable.
	if r.blind != "" && (!opts.DryRun || report.Changes() == 0) {
		return report, api.Failed("%s cannot be read, so its tags were not checked", r.store.Path(r.blind))
	}
	if opts.DryRun {
		return report, nil
	}
	return report, Unmended(report)
}

// RefuseRepair returns the refusal that a real run would begin with, or nil. It spares the caller a dry run that reads every blob.
func RefuseRepair(ctx context.Context, root string) error {
	r := &repairing{observer: &observer{}, store: stores.At(root)}
	defer r.store.Close()
	return r.open(ctx)
}

// Unmended returns the error of a repair that leaves tags broken, or nil.
func Unmended(report api.RegistryRepairReport) error {
	if report.StillBroken == 0 {
		return nil
	}
	return api.Failed("%d of %d tags still cannot be pulled; follow the report's remedies, then repair again", report.StillBroken, report.Tags)
}

// RepairPlan says for each faulty file of a dry run, by its path, whether that run meant to change it.
type RepairPlan map[string]bool

// Add puts one of a dry run's files in the plan.
func (p RepairPlan) Add(file api.RepairedFile) { p[file.Path] = file.Action != api.RepairNone }

// SplitRepair divides a complete report into one that fits in an operation's result, and the list to store beside it.
func SplitRepair(full api.RegistryRepairReport) (api.RegistryRepairReport, iter.Seq[api.RepairedFile]) {
	report := full
	report.Files, report.FilesOmitted = fit(full.Files, 2*listBudget)
	return report, slices.Values(full.Files)
}

func (r *repairing) run(ctx context.Context) (err error) {
	if r.sources, err = source.New(r.opts.From, r.opts.Authorities, r.Warn); err != nil {
		return err
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	g, err := r.store.ScanTags(ctx, r.observer)
	if err != nil {
		return err
	}
	tags := tagsIn(g)
	r.tags, r.blind = len(tags), g.Blind
	r.verifier = &verifier{store: r.store, deep: r.opts.Plan == nil, doubted: r.opts.Plan, warn: r.Warn}
	suspects, err := (&checking{observer: r.observer, verifier: r.verifier, store: r.store}).findSuspects(ctx, tags)
	if err != nil {
		return err
	}
	if err := r.diagnose(ctx, suspects); err != nil {
		return err
	}
	if err := r.mend(ctx); err != nil {
		return err
	}
	if err := r.countBroken(ctx); err != nil {
		return err
	}
	r.dropDeleted()
	return r.emptyQuarantine(ctx)
}

func (r *repairing) open(ctx context.Context) (err error) {
	r.Begin("opening the store", 0)
	if err := refuseDatabase(ctx, r.store); err != nil {
		return err
	}
	if isPullThrough(ctx, r.store, nil) {
		return ErrCheckOfCache
	}
	r.writer, err = open(ctx, r.store, !r.opts.DryRun, r.opts.Offline || r.opts.Remote)
	return err
}

// countBroken finds out which of the broken tags can be pulled now. A dry run goes by its plan. A real run checks them again,
// and reads back every blob that it has written, because the store may damage those too.
func (r *repairing) countBroken(ctx context.Context) error {
	doubted := map[string]bool{}
	for path := range r.flaws {
		doubted[path] = true
	}
	c := &checking{observer: r.observer, verifier: &verifier{store: r.store, doubted: doubted, warn: r.Warn}, store: r.store}
	return r.inParallel(ctx, r.store, "checking mended tags", len(r.broken), func(i int) error {
		t := r.broken[i]
		allMended := !slices.ContainsFunc(t.flaws, func(f *flaw) bool { return !f.mended() })
		if r.opts.DryRun {
			t.healed = allMended
			return nil
		}
		found, err := c.recheck(ctx, t.tag)
		t.healed = found == nil && err == nil
		t.deleted = t.healed && errors.Is(r.store.Lookup(ctx, t.tag.Dir()), fs.ErrNotExist)
		if found != nil && allMended {
			r.Warn(found.path, "this file is faulty after the repair: "+found.problem)
		}
		return err
	})
}

// dropDeleted leaves out the tags that a client deleted during the repair. A link that was restored for them stays, because
// a push may have written it again since.
func (r *repairing) dropDeleted() {
	r.broken = slices.DeleteFunc(r.broken, func(t *brokenTag) bool { return t.deleted })
	for _, f := range r.flaws {
		needed := slices.ContainsFunc(f.tags, func(t *brokenTag) bool { return !t.deleted })
		if f.role == graph.Revision && f.kind == missing && f.mended() && !needed {
			r.Warn(f.path, fmt.Sprintf("this link was restored, but its tags have been deleted since; if a client deleted %s@%s, delete it again",
				f.tags[0].tag.Repo.Name(), f.named()))
		}
	}
}

func (r *repairing) summarize() api.RegistryRepairReport {
	report := api.RegistryRepairReport{DryRun: r.opts.DryRun, Tags: int64(r.tags), Broken: int64(len(r.broken))}
	for _, t := range r.broken {
		if !t.healed {
			report.StillBroken++
		}
	}
	counts := map[api.RepairAction]int64{}
	for _, f := range r.flaws {
		if f.action == "" {
			continue
		}
		counts[f.action]++
		report.Files = append(report.Files, f.describe())
		if f.resized && f.action != api.RepairNone && !r.opts.CacheIsOff && !r.opts.Offline {
			report.Note = "If the registry's descriptor cache is on, restart the registry, which may remember the size of a damaged blob."
		}
	}
	slices.SortFunc(report.Files, func(a, b api.RepairedFile) int {
		return cmp.Or(cmp.Compare(b.Tags, a.Tags), cmp.Compare(a.Path, b.Path))
	})
	report.Fetched, report.Quarantined = counts[api.RepairFetch], counts[api.RepairQuarantine]
	report.Linked, report.Discarded = counts[api.RepairLink], counts[api.RepairDiscard]
	report.Warnings, report.WarningsOmitted = r.listWarnings()
	report.Requests = r.store.Requests()
	return report
}

func (f *flaw) describe() api.RepairedFile {
	file := api.RepairedFile{Path: f.path, Problem: clip(f.problem), Action: f.action, From: f.from, Tags: int64(len(f.tags))}
	for _, t := range f.tags[:min(len(f.tags), damageExamples)] {
		file.Examples = append(file.Examples, describe(t.tag))
	}
	switch {
	case f.action == api.RepairLink:
		file.Digest = string(f.digest)
	case f.action == api.RepairQuarantine:
		file.Remedy = fault{path: f.path, kind: missing}.remedy(file.Examples[0])
	case f.action == api.RepairNone && len(f.tags) > 0:
		file.Remedy = clip(cmp.Or(f.obstacle, f.remedy(file.Examples[0])))
	case f.action == api.RepairNone:
		file.Remedy = clip(f.obstacle)
	}
	return file
}

// leave records why a flaw was not mended, and what to do about that.
func (f *flaw) leave(format string, args ...any) {
	f.action, f.from, f.obstacle = api.RepairNone, "", fmt.Sprintf(format, args...)
}

// repairing holds the state of one repair.
type repairing struct {
	*observer
	opts  RepairOptions
	store store.Store
	// writer is nil in a dry run.
	writer   store.Writer
	sources  *source.Set
	verifier *verifier

	tags int
	// blind is the graph's field of that name.
	blind  string
	broken []*brokenTag
	// flaws has each faulty file by its path. The observer's mutex guards it during the diagnosis.
	flaws map[string]*flaw
}

// brokenTag is a tag that could not be pulled, with all of its faulty files.
type brokenTag struct {
	tag   *graph.Node
	flaws []*flaw
	// image is what the tag points at, if that is known.
	image           layout.Digest
	healed, deleted bool
}
