package registry

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// This file lets an erasure that has stopped halfway be finished, even if its tags have other images by then.

// markErasure says in the round's journal what is being erased. That needs a journal even if the round removes nothing.
func (r *round) markErasure() {
	manifests := slices.Sorted(maps.Keys(r.d.manifests))
	if len(manifests) == 0 {
		return
	}
	if r.journal == nil {
		r.journal = journal.New(r.graph.Started, r.aside.window)
		r.journal.Operation, r.journal.Needs = r.opts.Operation, manifests
	}
	r.journal.Erasing = manifests
}

// halfErased returns the tags and manifests that an erasure has begun with, and that have not been set aside anew since.
// The journals must have the newest first.
func halfErased(s store.Reader, journals []*journal.Journal) map[entry]bool {
	if !slices.ContainsFunc(journals, func(j *journal.Journal) bool { return len(j.Erasing) > 0 }) {
		return nil
	}
	erasing, found := map[layout.Digest]bool{}, map[entry]bool{}
	for _, j := range journals {
		for _, d := range j.Erasing {
			erasing[d] = true
		}
		for _, e := range entriesOf(s, j) {
			if _, seen := found[e]; !seen {
				found[e] = erasing[e.digest]
			}
		}
	}
	maps.DeleteFunc(found, func(_ entry, begun bool) bool { return !begun })
	return found
}

// refuseMovedTag keeps a repeat of the command from erasing the image that has replaced a leaked one.
func (r *round) refuseMovedTag() error {
	for i, named := range r.d.naming.refs {
		for e := range r.erasure.begun {
			if named.digest == "" && e.namedBy(r.d.store, named) && e.digest != r.meant[i] {
				return api.Refused("nothing was changed: an erasure of %[1]s:%[2]s has not finished, and that tag has moved since; "+
					"to finish it, name %[1]s@%[3]s instead; to erase the new image, name %[1]s:%[2]s@%[4]s",
					named.path, named.tag, e.digest, r.meant[i])
			}
		}
	}
	return nil
}

// adviseRetry reports what an erasure has left, and how to finish it.
func (r *round) adviseRetry(ctx context.Context) {
	report := &r.d.result
	if report.Remaining == nil {
		report.Remaining = r.remainingInRegistry()
		for i := range report.Remaining {
			report.Remaining[i].Message = "the erasure stopped before it was erased"
		}
	}
	report.Note = "The erasure is not finished. Repeat the command"
	if ctx.Err() == nil {
		report.Note += " once the cause is removed"
	}
	if len(r.d.naming.repos) > 0 {
		report.Note += "; --repo then also takes what was pushed meanwhile"
	}
	names, _ := fit(r.namesForRetry(), listBudget/4) // The repeat would refuse, and name those that did not fit.
	if len(names) == 0 {
		report.Note += "."
		return
	}
	report.Note += ". A tag may have another image by then, so name the images like this: " + strings.Join(names, " ")
}

// namesForRetry returns the named manifests, and whatever else of the images is still in the registry, each with its digest.
func (r *round) namesForRetry() (names []string) {
	items := where(r.erasure.items, func(item api.ExpiredTag) bool { return item.Tag == "" && r.d.tops[layout.Digest(item.Digest)] })
	for n := range r.parts {
		if isTagOrManifest(n) && n.Target() != "" && (!n.Gone || isManifest(n) && r.d.tops[n.Target()]) {
			items = append(items, expiredTag(n))
		}
	}
	for _, item := range items {
		if !r.d.naming.takesWhole(item.Repository) {
			names = append(names, pinned(item))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// pinned returns a reference that can never come to mean another image.
func pinned(item api.ExpiredTag) string {
	if item.Tag == "" {
		return item.Repository + "@" + item.Digest
	}
	return item.Repository + ":" + item.Tag + "@" + item.Digest
}
