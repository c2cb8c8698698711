// Package registry collects the garbage of a Distribution registry while it runs behind a gate, the proxy sidecar
// that claims whatever requests rely on. It also checks a registry's images, and undoes collections.
//
// A collection first makes a plan, which only reads the store. A dry run reports that plan, and a real run executes
// it. All access to storage goes through the interfaces of package store.
package registry

import (
	"cmp"
	"context"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

// Collect removes a store's garbage, and returns the tags that it removed, or in a dry run would remove.
// If it fails or is canceled halfway, the report says what it did until then. A cancellation returns ctx's own error.
func Collect(ctx context.Context, root string, opts Options, progress func(api.Progress)) (api.RegistryGCReport, Listing, error) {
	return collectFrom(ctx, stores.At(root), opts, progress)
}

func collectFrom(ctx context.Context, s store.Store, opts Options, progress func(api.Progress)) (api.RegistryGCReport, Listing, error) {
	defer s.Close() // This is for a panic.
	o := &observer{report: progress}
	p, err := planAndExecute(ctx, s, opts, o)
	_ = s.Close() // Closing may make requests and give warnings, which belong in the report.
	report := api.RegistryGCReport{DryRun: opts.DryRun, Requests: s.Requests()}
	report.Consulted, report.ConsultedOmitted = fit(opts.Consulted, listBudget/4)
	report.Warnings, report.WarningsOmitted = o.listWarnings()
	if p == nil {
		return report, nothingListed, err
	}
	p.summarize(&report)
	discountVersions(s, &report)
	return report, p.expired, err
}

// planAndExecute returns a nil plan if the run ended before it had an acceptable one.
func planAndExecute(ctx context.Context, s store.Store, opts Options, o *observer) (*plan, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	s.ExpectScan(ctx)
	w, err := openToCollect(ctx, preview(ctx, s), &opts)
	if err != nil {
		return nil, err
	}
	p, err := makePlan(ctx, s, opts, o)
	if err != nil {
		return nil, err
	}
	tooMuch := p.opts.Caps.Check(p.amount())
	switch {
	case opts.DryRun:
		p.foretell()
		p.assumeExecuted()
		return p, cmp.Or(ctx.Err(), tooMuch)
	case tooMuch != nil:
		return nil, tooMuch
	}
	if err := p.checkExemption(); err != nil {
		return nil, err
	}
	return p, p.execute(ctx, s, w)
}

// openToCollect refuses a store that must not be collected, opens it, and adapts opts if it is a pull-through cache.
func openToCollect(ctx context.Context, s store.Store, opts *Options) (store.Writer, error) {
	if err := refuseDatabase(ctx, s); err != nil {
		return nil, err
	}
	write, vouched := !opts.DryRun, opts.Offline || opts.Remote
	w, err := open(ctx, s, write, vouched)
	if err != nil {
		return nil, err
	}
	if opts.PullThrough == nil {
		opts.PullThrough = new(isPullThrough(ctx, s, nil))
	}
	if *opts.PullThrough {
		opts.AllowMostlyUntagged = true // Clients may pull mostly by digest, and a cache has no database.
	}
	return w, nil
}

// open opens a store. If write is set, it also locks the store and returns its Writer.
func open(ctx context.Context, s store.Store, write, vouched bool) (store.Writer, error) {
	if write && !vouched {
		if err := refuseRunningCache(ctx, s); err != nil {
			return nil, err
		}
	}
	if err := s.Open(ctx); err != nil || !write {
		return nil, err
	}
	return s.Lock(ctx, vouched)
}
