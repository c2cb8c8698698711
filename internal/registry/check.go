package registry

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

// checkers is how many tags are checked at once. They mostly wait for a disk or a bucket.
const checkers = 32

// Check finds the tags that cannot be pulled. With deep it also verifies the hash of their blobs. It writes nothing,
// and needs no gate. If a tag is broken, it returns an api.Failed error together with the report.
func Check(ctx context.Context, root string, deep bool, progress func(api.Progress)) (api.RegistryCheckReport, error) {
	o := &observer{report: progress}
	report := api.RegistryCheckReport{Deep: deep}
	s := stores.At(root)
	err := check(ctx, s, o, &report)
	report.Requests = s.Requests()
	report.Warnings, report.WarningsOmitted = o.listWarnings()
	return report, err
}

func check(ctx context.Context, s store.Store, o *observer, report *api.RegistryCheckReport) error {
	defer s.Close()
	if isPullThrough(ctx, s, nil) {
		return ErrCheckOfCache
	}
	if _, err := open(ctx, s, false, false); err != nil {
		return err
	}
	g, err := s.ScanTags(ctx, o)
	if err != nil {
		return err
	}
	var tags []*graph.Node
	for _, repo := range g.Repositories {
		tags = append(tags, repo.Tags...)
	}
	v := &verifier{store: s, deep: report.Deep, warn: o.Warn}
	faults := make([]*fault, len(tags))
	o.Begin("checking tags", len(tags))
	parallel.Each(ctx, len(tags), checkers, func(i int) {
		faults[i] = v.tag(ctx, tags[i].Repo.Dir, tags[i].Name())
		o.Advance(0)
	})
	// Each faulty tag is checked a second time, to tell real damage from a push or removal that was under way.
	var broken []api.BrokenTag
	var damage damageList
	for i, n := range tags {
		if faults[i] == nil || ctx.Err() != nil {
			continue
		}
		s.Settle(path.Dir(faults[i].path))
		f := v.tag(ctx, n.Repo.Dir, n.Name())
		if f == nil {
			continue
		}
		switch err := s.Lookup(ctx, n.Dir()); {
		case err == nil:
			broken = append(broken, api.BrokenTag{Repository: n.Repo.Name(), Tag: n.Name(), Path: f.path, Problem: clip(f.problem)})
			damage.add(*f, n)
		case !errors.Is(err, fs.ErrNotExist) && ctx.Err() == nil:
			return api.Failed("cannot check %s:%s: %v", n.Repo.Name(), n.Name(), err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	report.Tags, report.Broken = int64(len(tags)), int64(len(broken))
	report.BrokenTags, report.BrokenTagsOmitted = fit(broken, 2*listBudget)
	report.Damage, report.DamageOmitted = fit(damage.sorted(), listBudget)
	switch {
	case len(broken) > 0:
		return api.Failed("%d of %d tags cannot be pulled, because of %s; follow the report's remedy for each, then check again",
			len(broken), len(tags), english.Plural(len(damage.files), "file", ""))
	case g.Blind != "":
		return api.Failed("%s cannot be read, so its tags were not checked", s.Path(g.Blind))
	}
	return nil
}

func (v *verifier) tag(ctx context.Context, repo layout.Repository, tag string) *fault {
	d, err := store.ReadLink(ctx, v.store, repo.Current(tag))
	if err != nil {
		return faultAt(repo.Current(tag)+"/"+layout.Link, err)
	}
	return pull{v, repo, map[layout.Digest]bool{}}.manifest(ctx, d)
}
