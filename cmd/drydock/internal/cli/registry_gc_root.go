package cli

import (
	"cmp"
	"context"
	"errors"

	registrykind "github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/starter"
)

// onRoot collects a directory or a bucket in this process.
func (c *collection) onRoot(ctx context.Context) error {
	switch {
	case c.request.Exclusive:
		return api.BadInput("--exclusive needs a TARGET; with --root, leave it out to collect beside a running gate, " +
			"or stop the registry and add --offline")
	case c.request.Stop:
		return api.BadInput("--stop needs a TARGET; with --root, stop the registry yourself and add --offline")
	}
	c.request.Target = "local" // A directory has no name as a target, but a valid request and its ID need one.
	if err := c.request.Validate(); err != nil {
		return err
	}
	c.flags.id = cmp.Or(c.flags.id, starter.NewID(c.request))
	c.prepare(nil)
	options := registrykind.Options(registrykind.Config{}, c.request)
	options.Offline, options.Warnings, options.Operation = c.flags.offline, misread.InRequest(c.request), c.flags.id
	listed := nothingExpired
	raw, err := local(ctx, c.session, api.WorkflowRegistryGC, func(progress func(api.Progress)) (report api.RegistryGCReport, err error) {
		if c.needsPlan() && !options.DryRun {
			if options.Approved, err = c.approveOnRoot(ctx, options); err != nil {
				return nothingCollected(), err
			}
		}
		options.Confirmed = c.request.Yes
		report, listed, err = registry.Collect(ctx, c.flags.root, options, progress)
		return report, err
	})
	if err != nil {
		return err
	}
	raw.ID, raw.DryRun = c.flags.id, c.request.DryRun
	return c.finish(raw, listed)
}

// approveOnRoot makes a dry run and asks about it. It returns the keys of what the dry run listed.
func (c *collection) approveOnRoot(ctx context.Context, options registry.Options) (*[]string, error) {
	var listed expired
	options.DryRun = true
	raw, err := local(ctx, c.session, api.WorkflowRegistryGC, func(progress func(api.Progress)) (report api.RegistryGCReport, err error) {
		report, listed, err = registry.Collect(ctx, c.flags.root, options, progress)
		c.spent = report.Requests
		return report, err
	})
	if err := errors.Join(err, raw.Err()); err != nil {
		return nil, err
	}
	plan, err := api.As[api.RegistryGCReport](raw)
	if err != nil {
		return nil, err
	}
	showReport(c.errOut, raw)
	keys := make([]string, 0, plan.Report.Removed.Tags+plan.Report.Untagged.Images)
	for item := range listed {
		keys = append(keys, item.Key())
	}
	return &keys, c.approve(ctx, plan, listed)
}
