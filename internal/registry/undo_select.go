package registry

import (
	"context"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// undoSelector is a parsed api.UndoSelection. The zero selector selects everything.
type undoSelector struct {
	api.UndoSelection
	refs  []ref
	repos []func(name string) bool
}

func newUndoSelector(only *api.UndoSelection) (undoSelector, error) {
	if only == nil {
		return undoSelector{}, nil
	}
	if err := only.Validate(); err != nil {
		return undoSelector{}, err
	}
	sel := undoSelector{UndoSelection: *only}
	for _, text := range only.Refs {
		r, err := parseRef(text)
		if err != nil {
			return undoSelector{}, api.BadInput("refs (--ref): %v", err)
		}
		sel.refs = append(sel.refs, r)
	}
	for _, pattern := range only.Repos {
		sel.repos = append(sel.repos, repoMatcher(pattern))
	}
	return sel, nil
}

// takesWholeJournals reports whether the selector names no image and no repository.
func (sel undoSelector) takesWholeJournals() bool { return len(sel.refs)+len(sel.repos) == 0 }

// journals returns those of the selected operation, or all if there is none.
func (sel undoSelector) journals(all []*journal.Journal) []*journal.Journal {
	return slices.DeleteFunc(slices.Clone(all), func(j *journal.Journal) bool { return sel.Operation != "" && j.ID() != sel.Operation })
}

// roots returns the entries that the user asked for. It refuses if any part of the selection matches nothing, so that a
// misspelt name is noticed. The journals have the newest first.
func (sel undoSelector) roots(s store.Reader, all []*journal.Journal) (roots []entry, err error) {
	journals := sel.journals(all)
	if sel.Operation != "" && len(journals) == 0 {
		return nil, notSetAside("nothing of operation " + clip(sel.Operation) + " is set aside")
	}
	where := ""
	if sel.Operation != "" {
		where = " by operation " + sel.Operation
	}
	for i, r := range sel.refs {
		j, _, e := findSetAside(s, journals, r)
		if j == nil {
			return nil, notSetAside(clip(describeRef(sel.Refs[i], r)) + " is not set aside" + where)
		}
		roots = append(roots, e)
	}
	for i, matches := range sel.repos {
		found := entriesWhere(s, journals, matches)
		if len(found) == 0 {
			return nil, notSetAside("nothing is set aside" + where + " in a repository that matches " + api.ShellWord(clip(sel.Repos[i])))
		}
		roots = append(roots, found...)
	}
	if sel.takesWholeJournals() {
		roots = entriesWhere(s, journals, func(string) bool { return true })
		for _, j := range journals {
			for _, d := range slices.Concat(j.Blobs, j.Needs) {
				roots = append(roots, blobEntry(d))
			}
		}
	}
	return roots, nil
}

func notSetAside(what string) error {
	return api.Refused("%s, so nothing was put back; \"drydock registry undo\" with --list shows what is set aside", what)
}

// describeRef shows the tag "latest" where it was only implied.
func describeRef(text string, r ref) string {
	if r.digest == "" {
		return r.path + ":" + r.tag
	}
	return text
}

// findSetAside returns the first journal that lists the tag or manifest r, or nil, and the name of r's repository.
func findSetAside(s store.Reader, journals []*journal.Journal, r ref) (*journal.Journal, string, entry) {
	for _, j := range journals {
		for name, e := range entriesOf(s, j) {
			if e.namedBy(s, r) {
				return j, name, e
			}
		}
	}
	return nil, "", entry{}
}

func entriesWhere(s store.Reader, journals []*journal.Journal, inRepository func(name string) bool) (found []entry) {
	for _, j := range journals {
		for name, e := range entriesOf(s, j) {
			if inRepository(name) {
				found = append(found, e)
			}
		}
	}
	return found
}

// portion is what an undo does with one journal.
type portion struct {
	// back lists what to put back. rest then replaces the journal, or is nil if the journal is deleted.
	back, rest *journal.Journal
}

// portions divides the journals into what the selector brings back and what stays set aside. It looks through all of
// them, because another collection may have removed the signatures of a selected image.
func (u *undoing) portions(ctx context.Context, sel undoSelector, journals []*journal.Journal) (portions []portion, err error) {
	if sel.takesWholeJournals() && sel.Operation == "" {
		for _, j := range journals {
			portions = append(portions, portion{back: j})
		}
		return portions, nil
	}
	roots, err := sel.roots(u.store, journals)
	if err != nil {
		return nil, err
	}
	tied, err := u.readTies(ctx, journals, roots)
	if err != nil {
		return nil, err
	}
	wanted := map[entry]bool{}
	follow(slices.Values(roots), func(e entry) { wanted[e] = true }, tied...)
	for i, j := range journals {
		if back := filterJournal(u.store, j, func(e entry) bool { return wanted[e] }); back != nil {
			portions = append(portions, portion{back: back, rest: restOf(u.store, j, wanted, tied[i])})
		}
	}
	return portions, nil
}

// readTies returns the ties of each journal. It reads only the manifests of the roots' repositories, and of those that may
// hold their signatures. The others keep all their links, which is enough to know the blobs that they need.
func (u *undoing) readTies(ctx context.Context, journals []*journal.Journal, roots []entry) (tied []ties, err error) {
	touched := map[layout.Repository]bool{}
	for _, e := range roots {
		touched[e.repo] = true
	}
	repos := make([][]savedRepository, len(journals))
	for i, j := range journals {
		repos[i], tied = repositoriesOf(u.store, j), append(tied, ties{})
		for _, repo := range repos[i] {
			tied[i].addAliases(repo)
			touched[repo.dir] = touched[repo.dir] || signsElsewhere(repo)
		}
	}
	for i, j := range journals {
		err := u.tieImages(ctx, tied[i], where(repos[i], func(repo savedRepository) bool { return touched[repo.dir] }))
		if err != nil {
			return nil, api.Failed("cannot read the images of %s: %v; nothing was put back, and everything is still set aside", j.Path, err)
		}
	}
	return tied, nil
}

// signsElsewhere reports whether a repository has a signature tag whose image was not set aside with it.
func signsElsewhere(saved savedRepository) bool {
	own := map[layout.Digest]bool{}
	for _, link := range saved.Manifests {
		own[link.Digest] = true
	}
	return slices.ContainsFunc(saved.Tags, func(tag journal.Tag) bool {
		subject := graph.SubjectOfTag(tag.Name, tag.Digest)
		return subject != "" && !own[subject]
	})
}

// restOf returns the journal that remains once the wanted entries are back. It still lists those of them that the
// remaining images need, because a later collection could remove them again while the window is open.
func restOf(s store.Reader, j *journal.Journal, wanted map[entry]bool, t ties) *journal.Journal {
	remaining := func(yield func(entry) bool) {
		for _, e := range entriesOf(s, j) {
			if !wanted[e] && !yield(e) {
				return
			}
		}
	}
	needed := map[entry]bool{}
	follow(remaining, func(e entry) {
		if wanted[e] {
			needed[e] = true
		}
	}, t)
	rest := filterJournal(s, j, func(e entry) bool { return !wanted[e] || needed[e] })
	if rest == nil {
		return nil
	}
	isBack := func(d layout.Digest) bool { return wanted[blobEntry(d)] }
	rest.Needs = append(rest.Needs, where(rest.Blobs, isBack)...)
	rest.Blobs = slices.DeleteFunc(rest.Blobs, isBack)
	return rest
}

// filterJournal returns a copy of j with only some of its entries, in their old order, or nil if that leaves nothing to
// put back.
func filterJournal(s store.Reader, j *journal.Journal, keep func(entry) bool) *journal.Journal {
	keepBlob := func(d layout.Digest) bool { return keep(blobEntry(d)) }
	part := *j
	part.Blobs, part.Needs, part.Repositories = where(j.Blobs, keepBlob), where(j.Needs, keepBlob), nil
	for _, saved := range j.Repositories {
		repo := s.Resolve(saved.Name)
		saved.Layers = where(saved.Layers, func(l journal.Link) bool { return keep(layerEntry(repo, l.Digest)) })
		saved.Manifests = where(saved.Manifests, func(l journal.Link) bool { return keep(manifestEntry(repo, l.Digest)) })
		saved.Tags = where(saved.Tags, func(tag journal.Tag) bool { return keep(tagEntry(repo, tag)) })
		if len(saved.Layers)+len(saved.Manifests)+len(saved.Tags) > 0 {
			part.Repositories = append(part.Repositories, saved)
		}
	}
	if len(part.Blobs)+len(part.Repositories) == 0 {
		return nil
	}
	return &part
}
