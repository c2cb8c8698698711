package registry

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// SplitDelete divides a complete report into one that fits in an operation's result, and the list to store beside it.
func SplitDelete(full api.RegistryDeleteReport) (api.RegistryDeleteReport, iter.Seq[api.ExpiredTag]) {
	report := full
	report.Images, report.ImagesOmitted = fit(full.Images, listBudget/2)
	return report, slices.Values(full.Images)
}

var noticeOrder = []api.NoticeKind{
	api.NoticeStays, api.NoticeInUse, api.NoticeShared, api.NoticeKeepTags, api.NoticeNewest, api.NoticeRecent,
}

func (d *deletion) finalReport() api.RegistryDeleteReport {
	report := d.result
	slices.SortStableFunc(report.Notices, func(a, b api.DeleteNotice) int {
		return slices.Index(noticeOrder, a.Kind) - slices.Index(noticeOrder, b.Kind)
	})
	report.Notices, report.NoticesOmitted = fit(report.Notices, listBudget)
	report.SharedLayers, report.SharedLayersOmitted = fit(report.SharedLayers, listBudget/2)
	report.Remaining, report.RemainingOmitted = fit(report.Remaining, listBudget/2)
	report.Consulted, report.ConsultedOmitted = fit(d.Settings.Consulted, listBudget/4)
	report.Warnings, report.WarningsOmitted = d.listWarnings()
	report.Requests = d.store.Requests()
	return report
}

func (d *deletion) notice(kind api.NoticeKind, ref, format string, args ...any) {
	d.result.Notices = append(d.result.Notices, api.DeleteNotice{Kind: kind, Ref: clip(ref), Message: clip(fmt.Sprintf(format, args...))})
}

func (d *deletion) noticed(kind api.NoticeKind) []api.DeleteNotice {
	return where(d.result.Notices, func(n api.DeleteNotice) bool { return n.Kind == kind })
}

func (d *deletion) list(item api.ExpiredTag) {
	if key := item.Key(); !d.listed[key] {
		d.listed[key], d.result.Images = true, append(d.result.Images, item)
	}
}

// foresee reports a dry run as if every removal succeeded, and an erasure had waited out its margin.
func (r *round) foresee() {
	if !r.d.Request.Now {
		r.keepLayersWithinMargin()
	}
	r.planJournal()
	r.assumeExecuted()
	r.emptied = len(r.emptiedRepositories())
	r.count()
	_ = r.pointOutStayers() // The notices say it.
	if !r.d.Request.Now {
		return
	}
	for _, item := range r.erasure.items {
		r.d.list(item)
	}
	r.d.result.Remaining = append(r.remainingInRegistry(), r.beyondReach()...)
	if wait := r.untilOld(where(r.garbage, func(n *graph.Node) bool { return !n.IsHusk() })); wait > 0 {
		r.d.result.Note = fmt.Sprintf("The layers were used less than %s ago, so erasing them waits for about %s.",
			api.Duration(r.opts.minAge()), wait.Round(time.Second))
	}
}

// count adds the round's outcome to the report.
func (r *round) count() {
	report, before := &r.d.result, r.d.result.Removed.Bytes
	report.Removed.Repositories += int64(r.emptied)
	gone := where(r.garbage, func(n *graph.Node) bool { return n.Gone })
	setAside := int64(0)
	for _, n := range gone {
		tally(n, &report.Removed)
		if r.setsAside(n) {
			setAside += n.Size()
		}
	}
	report.Removed.Bytes -= setAside
	if keepsVersions(r.d.store) {
		report.Removed.Bytes = before
	}
	if r.journal != nil && len(gone) > 0 && !r.d.Request.Now {
		report.Undo = cmp.Or(report.Undo, &api.UndoSpace{Until: r.journal.Until.Truncate(time.Second)})
		report.Undo.SetAsideBytes += setAside
		report.Undo.HeldBytes += setAside
	}
	r.listImages(gone)
	r.listLayers()
}

func (r *round) listImages(gone []*graph.Node) {
	images := append(where(gone, isTag), where(gone, isManifest)...)
	freed := graph.Weigh(images, func(n *graph.Node) int64 {
		if !n.Gone || n.State != graph.Present {
			return 0
		}
		return n.Size()
	})
	for i, n := range images {
		r.d.list(listedItem(n, lastUse(n), freed[i], r.expiredBy(n, nil)))
	}
}

// listLayers says which of the images' blobs stay for other images, and how much stays for the minimum age.
func (r *round) listLayers() {
	var shared []api.SharedLayer
	var young share
	for d := range r.d.blobs {
		switch blob := r.graph.Blob(d); {
		case blob == nil || blob.Cause == nil:
		case r.neededBy[d] != "":
			shared = append(shared, api.SharedLayer{Digest: string(d), Bytes: blob.Size(), NeededBy: r.neededBy[d]})
		case blob.Cause.Reason == api.KeptRecent:
			young.add(blob)
		}
	}
	slices.SortFunc(shared, func(a, b api.SharedLayer) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Digest, b.Digest))
	})
	r.d.result.SharedLayers = shared
	if young.blobs > 0 && !r.d.Request.Now {
		r.d.result.Note = fmt.Sprintf("The minimum age, %s, still protects %s (%s). Clients can fetch those by digest "+
			"until a later collection; --now erases them.",
			api.Duration(r.opts.minAge()), english.Plural(int(young.blobs), "layer", ""), size(young.bytes))
	}
}

// pointOutStayers gives a notice for each tag and manifest that was named or planned and stays. It returns those of them that
// should have gone. That a client has since pushed something is no failure, unless the image was to be erased.
func (r *round) pointOutStayers() (failed []*graph.Node) {
	for n := range r.graph.Nodes() {
		if n.Gone || !isTagOrManifest(n) || !r.isNamed[n] && !r.parts[n] {
			continue
		}
		planned := r.d.planned[expiredTag(n).Key()]
		switch {
		case !r.parts[n]:
			r.d.notice(api.NoticeStays, describe(n), "%s stays because it was pushed since the plan.", describe(n))
		case planned || r.isNamed[n]:
			r.d.notice(api.NoticeStays, describe(n), "%s.", whyItStays(n))
		}
		if planned && (r.d.Request.Now || n.Cause != causeUnnamed && n.Cause != causePushedAgain) {
			failed = append(failed, n)
		}
	}
	return failed
}

// conclude ends the last round, and returns an error unless the deletion has done all that it was to do.
func (r *round) conclude(ctx context.Context) error {
	failed := r.pointOutStayers()
	var unerased error
	if r.d.Request.Now {
		unerased = r.finishErasure(ctx)
	}
	switch {
	case len(failed) > 0 && failed[0].Cause == causeClaimed:
		return api.Failed("%s; stop those clients and delete it again, or add --stop to keep them away", firstOf(failed, whyItStays))
	case len(failed) > 0:
		return api.Failed("not everything was deleted: %s", firstOf(failed, whyItStays))
	case unerased == nil && r.failures > 0:
		return api.Failed("%d of the deletion's steps failed, and the warnings name their files. No other image was harmed", r.failures)
	}
	return unerased
}
