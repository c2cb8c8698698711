package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/quarantine"
)

// erasure is what a round with Now knows about the undo windows.
type erasure struct {
	// rest has what is left of each journal that lists the images, or nil if nothing is.
	rest map[string]*journal.Journal
	// items are the tags and manifests that leave the journals.
	items []api.ExpiredTag
	// neededBy names, for each of the images' blobs, another image that is set aside and needs it.
	neededBy map[layout.Digest]string
	// indexed are the manifests among those blobs.
	indexed []layout.Digest
	// begun are the tags and manifests of earlier erasures that have not finished.
	begun map[entry]bool
}

// findCopies extends the images to their copies in undo windows.
func (r *round) findCopies(ctx context.Context, absent []int, first bool) error {
	s, journals := r.d.store, r.journals()
	tied := make([]ties, len(journals))
	for i, j := range journals {
		repos := repositoriesOf(s, j)
		tied[i] = ties{}
		for _, repo := range repos {
			tied[i].addAliases(repo)
		}
		if err := (&undoing{observer: r.observer, store: s}).tieImages(ctx, tied[i], repos); err != nil {
			return api.Failed("cannot read the images of %s: %v; run the command again", j.Path, err)
		}
	}
	r.erasure = erasure{rest: map[string]*journal.Journal{}, neededBy: map[layout.Digest]string{}, begun: halfErased(s, journals)}
	wanted := map[entry]bool{}
	follow(slices.Values(r.setAsideRoots(journals, absent, first)), func(e entry) { wanted[e] = true }, tied...)
	if first {
		if err := r.noteSetAside(wanted); err != nil {
			return err
		}
	}
	for i, j := range journals {
		r.cutOut(j, tied[i], wanted)
	}
	return nil
}

// addStrayLinks adds the blobs that no other image needs to the parts, with every link to them in any repository.
func (r *round) addStrayLinks() {
	for n := range r.graph.Nodes() {
		if n.Garbage() && (isBlob(n) || n.Kind == graph.Layer) && r.d.blobs[n.Target()] && r.neededBy[n.Target()] == "" {
			r.parts[n] = true
		}
	}
}

// setAsideRoots returns the journals' entries that the request names. An erasure that it finishes has named its own.
func (r *round) setAsideRoots(journals []*journal.Journal, absent []int, first bool) (roots []entry) {
	s := r.d.store
	for _, i := range absent {
		// Of a tag that was removed more than once, only the latest image is meant.
		j, name, e := findSetAside(s, journals, r.d.naming.refs[i])
		r.meant[i] = e.digest
		if j != nil && first && r.mayErase(name, e) {
			r.d.tops[e.digest] = true
		}
	}
	named := r.namedEntries()
	for _, j := range journals {
		for name, e := range entriesOf(s, j) {
			anywhere := e.kind == graph.Revision && named[subjectEntry(e.digest)]
			ours := r.confirmed || named[e] || anywhere || r.erasure.begun[e] && r.d.tops[e.digest]
			if (r.d.naming.takesWhole(name) || e.kind != graph.Layer && ours) && r.mayErase(name, e) {
				roots = append(roots, e)
			}
		}
	}
	return roots
}

// namedEntries returns what the references name and the images' parts in the registry, as a journal would list them.
func (r *round) namedEntries() map[entry]bool {
	named := map[entry]bool{}
	for i, ref := range r.d.naming.refs {
		if ref.path == "" {
			named[subjectEntry(ref.digest)] = true
			continue
		}
		repo := r.d.store.Resolve(ref.path)
		named[manifestEntry(repo, r.meant[i])] = true
		named[tagEntry(repo, journal.Tag{Name: ref.tag, Digest: r.meant[i]})] = true
	}
	for n := range r.parts {
		if isTag(n) {
			named[tagEntry(n.Repo.Dir, journal.Tag{Name: n.Name(), Digest: n.Link()})] = true
		} else if isManifest(n) {
			named[manifestEntry(n.Repo.Dir, n.Digest())] = true
		}
	}
	return named
}

func (r *round) mayErase(repository string, e entry) bool {
	return !r.confirmed || e.kind == graph.Layer || r.d.planned[e.item(repository).Key()]
}

func (e entry) item(repository string) api.ExpiredTag {
	return api.ExpiredTag{Repository: repository, Tag: e.tag, Digest: string(e.digest)}
}

// noteSetAside adds the digests of what is set aside to those of the images.
func (r *round) noteSetAside(wanted map[entry]bool) error {
	for e := range wanted {
		switch e.kind {
		case graph.Everything:
			return api.Refused("nothing was changed: a manifest that is set aside in %s cannot be read, so its layers are not known; "+
				`to free all that is set aside, run "drydock registry gc" with --purge-undo`, layout.NameOf(string(e.repo)))
		case graph.Blob:
			r.d.blobs[e.digest] = true
		case graph.Revision:
			r.d.manifests[e.digest] = true
			if r.graph.Blob(e.digest) == nil {
				r.Warn(layout.BlobData(e.digest), "this manifest is gone already, so any layers that are left of it cannot be found")
			}
		}
	}
	return nil
}

// cutOut plans to take the images out of a journal, apart from what its other images need.
func (r *round) cutOut(j *journal.Journal, t ties, wanted map[entry]bool) {
	s, needed := r.d.store, map[entry]bool{}
	for name, other := range entriesOf(s, j) {
		if wanted[other] || other.kind == graph.Layer {
			continue
		}
		follow(slices.Values([]entry{other}), func(e entry) {
			if wanted[e] || r.d.blobs[e.digest] {
				needed[e] = true
			}
			if e.kind == graph.Blob && r.d.blobs[e.digest] {
				r.erasure.neededBy[e.digest] = pinned(other.item(name)) // The tag alone may mean another image by now.
			}
		}, t)
	}
	cut := false
	rest := filterJournal(s, j, func(e entry) bool {
		ours := wanted[e] || (e.kind == graph.Layer || e.kind == graph.Blob) && r.d.blobs[e.digest]
		cut = cut || ours && !needed[e]
		return !ours || needed[e]
	})
	if cut {
		r.erasure.rest[j.Path] = rest
	}
	for name, e := range entriesOf(s, j) {
		if wanted[e] && !needed[e] && e.kind != graph.Layer {
			item := e.item(name)
			item.Rule = r.namedBy + ", from the undo window of " + j.ID()
			r.erasure.items = append(r.erasure.items, item)
		}
	}
}

// keepForOtherWindows keeps the blobs without which another image could not be put back.
func (r *round) keepForOtherWindows() {
	cause := &graph.Cause{Reason: api.KeptUndo, Detail: "an image that is set aside needs it"}
	for _, d := range slices.Sorted(maps.Keys(r.erasure.neededBy)) {
		if r.neededBy[d] != "" {
			continue
		}
		r.neededBy[d] = r.erasure.neededBy[d] + " (set aside)"
		if r.d.isImage(d) {
			r.erasure.indexed = append(r.erasure.indexed, d)
		}
		if blob := r.graph.Blob(d); blob != nil {
			blob.Keep(cause)
		}
	}
}

// noteHeld adds to neededBy from the holds' records, because a held image's links may be gone and its blobs quarantined.
func (r *round) noteHeld() {
	for _, j := range r.aside.holds {
		digests := slices.Concat(j.Blobs, j.Needs)
		for _, e := range entriesOf(r.d.store, j) {
			digests = append(digests, e.digest)
		}
		for _, d := range digests {
			if r.d.blobs[d] && r.neededBy[d] == "" {
				r.neededBy[d] = fmt.Sprintf("%s@%s (held)", j.Hold.Repository, j.Hold.Digest)
			}
		}
	}
}

// splitBlobWave makes an erasure remove layers first and the named manifests last, because only those lead to the rest.
func (r *round) splitBlobWave() {
	last := len(r.waves) - 1
	if !r.d.Request.Now || last < 0 || !isBlob(r.waves[last][0]) {
		return
	}
	var layers, inner, tops []*graph.Node
	for _, blob := range r.waves[last] {
		switch d := blob.Digest(); {
		case r.d.tops[d]:
			tops = append(tops, blob)
		case r.d.manifests[d]:
			inner = append(inner, blob)
		default:
			layers = append(layers, blob)
		}
	}
	r.waves = where(append(r.waves[:last], layers, inner, tops), func(wave []*graph.Node) bool { return len(wave) > 0 })
}

var causeAwaitsLayers = &graph.Cause{Reason: api.KeptCanceled, Detail: "it lists what else remains, and is erased last"}

// keepManifestsForRetry keeps a wave of manifests' blobs while an earlier blob remains, so that a repeat can still find that.
func (r *round) keepManifestsForRetry(wave []*graph.Node) {
	if !r.d.Request.Now || !isBlob(wave[0]) || !r.d.manifests[wave[0].Digest()] {
		return
	}
	for d := range r.d.blobs {
		earlier := !r.d.manifests[d] || !r.d.tops[d] && r.d.tops[wave[0].Digest()]
		if earlier && r.remains(d) {
			keepEach(wave, causeAwaitsLayers)
			return
		}
	}
}

// remains reports whether one of the images' blobs should have been erased, and is still there.
func (r *round) remains(d layout.Digest) bool {
	blob := r.graph.Blob(d)
	return blob != nil && !blob.Gone && !blob.IsHusk() && (r.neededBy[d] == "" || r.d.isImage(d))
}

// remainingInRegistry lists what is left of the images, and could still be erased by a repeat of the command.
func (r *round) remainingInRegistry() (remaining []api.Warning) {
	for _, d := range slices.Sorted(maps.Keys(r.d.blobs)) {
		if !r.remains(d) {
			continue
		}
		why := r.graph.Blob(d).Cause.Detail
		switch cause := r.graph.Blob(d).Cause; {
		case r.neededBy[d] != "":
			why = r.neededBy[d] + " needs it"
		case cause == causeUnnamed:
			why = "a manifest that cannot be read may need it"
		case cause == causeClaimed || cause.Reason == api.KeptRecent:
			why = "clients keep using it"
		}
		remaining = append(remaining, api.Warning{Path: layout.BlobData(d), Message: "it stays because " + why})
	}
	for _, n := range r.named {
		if n.Kind == graph.Upload && !n.Gone {
			remaining = append(remaining, api.Warning{Path: n.Dir(), Message: "it stays because " + n.Cause.Detail})
		}
	}
	return remaining
}

// beyondReach lists what may hold the images' bytes although no repeat of the command could erase it.
func (r *round) beyondReach() (remaining []api.Warning) {
	for _, missing := range r.graph.Missing {
		if r.parts[missing.Node] && isManifest(missing.Node) {
			remaining = append(remaining, api.Warning{
				Path: missing.Path, Message: "this manifest's data is missing, so its layers are not known, and are left to a collection",
			})
		}
	}
	if !keepsVersions(r.d.store) {
		return remaining
	}
	const kept = "the bucket keeps old versions, which Drydock does not delete; delete every version of "
	remaining = append(remaining, api.Warning{Path: ".drydock/manifests/", Message: kept + "the keys below this prefix"})
	for _, d := range slices.Sorted(maps.Keys(r.d.blobs)) {
		if r.neededBy[d] == "" {
			remaining = append(remaining, api.Warning{Path: layout.BlobData(d), Message: kept + "this key"})
		}
	}
	return remaining
}

// cached is a store that keeps copies of manifests.
type cached interface {
	// StaleCopies names those that may have outlived the latest sweep.
	StaleCopies() []api.Warning
}

// finishErasure empties the quarantine and the journals of the images, and fails if any of their bytes remain. The journals
// change last, and only if the rest has worked, because a repeat of the command finds the images there.
func (r *round) finishErasure(ctx context.Context) error {
	r.noteHeld() // A hold may have been placed during the round.
	remaining := r.remainingInRegistry()
	if c, ok := r.d.store.(cached); ok {
		remaining = append(remaining, c.StaleCopies()...)
	}
	erased, err := quarantine.Erase(ctx, r.d.store, r.d.writer, func(d layout.Digest) bool { return r.d.blobs[d] && r.neededBy[d] == "" })
	r.d.result.Quarantined = int64(len(erased))
	if err != nil {
		remaining = append(remaining, api.Warning{Path: quarantine.Dir, Message: clip(err.Error())})
	}
	advice := "remove that cause or add --stop to keep clients away, and repeat the command with the image's digest"
	if len(remaining) == 0 {
		r.rewriteJournals(ctx)
		advice, r.d.unfinished = "the rest is erased", nil
	}
	remaining = append(remaining, r.beyondReach()...)
	r.d.result.Remaining = remaining
	if len(remaining) == 0 {
		return nil
	}
	return api.Failed("the image is not wholly erased: %s; %s",
		firstOf(remaining, func(w api.Warning) string { return r.d.store.Path(w.Path) + ": " + w.Message }), advice)
}

// rewriteJournals only warns of a failure, because a journal holds names but none of an image's bytes.
func (r *round) rewriteJournals(ctx context.Context) {
	if r.journal != nil {
		r.erasure.rest[r.journal.Path] = nil
	}
	for path, rest := range r.erasure.rest {
		var err error
		if rest == nil {
			err = r.d.writer.Delete(ctx, path)
		} else {
			err = save(ctx, r.d.writer, rest)
		}
		if err != nil {
			r.Warn(path, fmt.Sprintf("this undo journal still lists the erased image, which an undo skips: %v", layout.WithoutPath(err)))
		}
	}
	for _, item := range r.erasure.items {
		r.d.list(item)
	}
}
