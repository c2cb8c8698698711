package registry

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

// filesPerTag is a generous guess of how many blobs, and how many links, a tag needs. An index has many images.
const filesPerTag = 20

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
	o.Begin("opening the store", 0)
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
	tags := tagsIn(g)
	c := &checking{observer: o, verifier: &verifier{store: s, deep: report.Deep, warn: o.Warn}, store: s}
	suspects, err := c.findSuspects(ctx, tags)
	if err == nil {
		err = c.confirm(ctx, suspects)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	var broken []api.BrokenTag
	var damage damageList
	for _, found := range suspects {
		if n, f := found.tag, found.fault; f != nil {
			broken = append(broken, api.BrokenTag{Repository: n.Repo.Name(), Tag: n.Name(), Path: f.path, Problem: clip(f.problem)})
			damage.add(*f, n)
		}
	}
	report.Tags, report.Broken = int64(len(tags)), int64(len(broken))
	report.BrokenTags, report.BrokenTagsOmitted = fit(broken, 2*listBudget)
	report.Damage, report.DamageOmitted = fit(damage.sorted(), listBudget)
	switch {
	case len(broken) > 0:
		return api.Failed("%d of %d tags cannot be pulled, because of %s; "+
			`run "drydock registry repair", or follow the report's remedy for each, then check again`,
			len(broken), len(tags), english.Plural(len(damage.files), "file", ""))
	case g.Blind != "":
		return api.Failed("%s cannot be read, so its tags were not checked", s.Path(g.Blind))
	}
	return nil
}

func tagsIn(g *graph.Graph) (tags []*graph.Node) {
	for _, repo := range g.Repositories {
		tags = append(tags, repo.Tags...)
	}
	return tags
}

// checking holds the state of one check.
type checking struct {
	*observer
	verifier *verifier
	store    store.Store
}

// suspect is a tag that could not be pulled. Its fault is nil once that has turned out to be no damage.
type suspect struct {
	tag   *graph.Node
	fault *fault
}

// findSuspects verifies each image of each repository once. It reads every manifest, and takes the rest from listings where it
// can. A deep check reads every file by name, as a pull does.
func (c *checking) findSuspects(ctx context.Context, tags []*graph.Node) (suspects []suspect, err error) {
	var files store.Survey = store.ByName{Reader: c.store}
	if !c.verifier.deep {
		questions := store.Questions{Blobs: filesPerTag * len(tags), Links: map[layout.Repository]int{}}
		for _, tag := range tags {
			questions.Links[tag.Repo.Dir] += filesPerTag
		}
		files = c.store.Survey(ctx, questions, c.observer)
	}
	faults, standIns := make([]*fault, len(tags)), c.standIns(tags)
	err = c.inParallel(ctx, c.store, "checking tags", len(tags), func(i int) error {
		switch tag, p := tags[i], c.verifier.pull(files, tags[i].Repo.Dir); {
		case c.verifier.deep || tag.Link() == "":
			faults[i] = p.tag(ctx, tag.Name())
		case standIns[i] == i:
			faults[i] = p.manifest(ctx, tag.Link())
		}
		return nil
	})
	for i, tag := range tags {
		if f := faults[standIns[i]]; f != nil {
			suspects = append(suspects, suspect{tag, f})
		}
	}
	return suspects, err
}

// standIns returns, for each tag, the first one that has the same image in the same repository.
func (c *checking) standIns(tags []*graph.Node) []int {
	type image struct {
		repo   *graph.Repository
		digest layout.Digest
	}
	standIns, first := make([]int, len(tags)), map[image]int{}
	for i, tag := range tags {
		key := image{tag.Repo, tag.Link()}
		if _, seen := first[key]; !seen || key.digest == "" || c.verifier.deep {
			first[key] = i
		}
		standIns[i] = first[key]
	}
	return standIns
}

// confirm checks each suspect again, and by name, to tell real damage from a push or removal that was under way.
func (c *checking) confirm(ctx context.Context, suspects []suspect) error {
	return c.inParallel(ctx, c.store, "checking broken tags again", len(suspects), func(i int) (err error) {
		found := &suspects[i]
		c.store.Settle(path.Dir(found.fault.path))
		found.fault, err = c.recheck(ctx, found.tag)
		return err
	})
}

// recheck returns a tag's first fault, or nil if the tag can be pulled or has been deleted.
func (c *checking) recheck(ctx context.Context, tag *graph.Node) (*fault, error) {
	f := c.verifier.pull(store.ByName{Reader: c.store}, tag.Repo.Dir).tag(ctx, tag.Name())
	if f == nil {
		return nil, nil
	}
	switch err := c.store.Lookup(ctx, tag.Dir()); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return f, api.Failed("cannot check %s: %v", describe(tag), err)
	}
	return f, nil
}
