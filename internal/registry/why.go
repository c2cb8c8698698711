package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

// WhyOptions configures Why.
type WhyOptions struct {
	// Collection is the collection whose reasons are explained. Its Explain is the image in question.
	Collection Options `json:"collection"`
	// Recorded is the latest removal of that image in the worker's ledger, if any. HasLedger says that somebody has looked.
	Recorded  *api.Removal `json:"recorded,omitempty"`
	HasLedger bool         `json:"hasLedger,omitempty"`
	// Store is how a command names the registry: its target, or --root and its root. It is quoted for a shell.
	Store string `json:"store"`
}

// MatchRef returns a test for the entries of an operation's list that an image reference names.
func MatchRef(text string) (func(api.ExpiredTag) bool, error) {
	r, err := parseRef(text)
	if err != nil {
		return nil, api.BadInput("%v", err)
	}
	names := r.repositories()
	return func(item api.ExpiredTag) bool {
		same := item.Digest == string(r.digest) || r.digest == "" && item.Tag == r.tag
		return same && (r.path == "" || slices.Contains(names, item.Repository))
	}, nil
}

// Why says what keeps an image, or what removed it. It writes nothing, and needs no gate.
func Why(ctx context.Context, root string, opts WhyOptions, progress func(api.Progress)) (api.RegistryWhyReport, error) {
	s, o, dry := stores.At(root), &observer{report: progress}, opts.Collection
	defer s.Close()
	report := api.RegistryWhyReport{Ref: clip(dry.Explain), Because: []string{}, Warnings: []api.Warning{}}
	r, err := parseRef(dry.Explain)
	if err != nil {
		return report, api.BadInput("%v", err)
	}
	// What would refuse a collection, such as a volume without room for its journal, is no reason to give no answer.
	dry.DryRun, dry.AllowMostlyUntagged, dry.UndoWindow, dry.DefaultWindow = true, true, nil, false
	if _, err := openToCollect(ctx, preview(ctx, s), &dry); err != nil {
		return report, err
	}
	p, err := makePlan(ctx, s, dry, o)
	if err != nil {
		return report, err
	}
	if n := p.explained(); n != nil {
		p.whyPresent(n, &report)
	} else {
		p.whyMissing(r, opts, &report)
	}
	o.warnings, o.omitted = where(o.warnings, func(w api.Warning) bool { return strings.HasPrefix(w.Path, journal.Dir) }), 0
	report.Warnings, report.WarningsOmitted = o.listWarnings()
	report.Requests = s.Requests()
	return report, ctx.Err()
}

func (p *plan) whyPresent(n *graph.Node, report *api.RegistryWhyReport) {
	state := describe(n) + " is in the registry."
	if isTag(n) && n.Link() != "" {
		state = fmt.Sprintf("%s is in the registry, and points at %s.", describe(n), n.Link())
	}
	e := p.explain()
	report.Verdict, report.Reason, report.Because = e.Verdict, e.Reason, append([]string{state}, e.Because...)
	if e.Verdict == api.VerdictGoes && isTag(n) {
		report.Because = append(report.Because, "The next collection removes it. Rule: "+p.ruleFinder()(n)+".")
	}
}

// ruleFinder returns a function that says what removes a tag.
func (p *plan) ruleFinder() func(tag *graph.Node) string {
	expiring := map[*graph.Repository]rules{}
	return func(tag *graph.Node) string {
		if _, known := expiring[tag.Repo]; !known {
			idle := p.idle(tag.Repo)
			expiring[tag.Repo] = where(p.rules.covering(tag.Repo), func(r *rule) bool { return r.expiresOutright(idle) })
		}
		return p.expiredBy(tag, expiring[tag.Repo])
	}
}

func (p *plan) whyMissing(r ref, opts WhyOptions, report *api.RegistryWhyReport) {
	j, saved := p.lastSetAside(r)
	removal := opts.Recorded
	if removal == nil || saved != nil && j.Hold == nil && saved.Operation != removal.Operation && saved.At.After(removal.At) {
		removal = saved
	}
	if removal == nil {
		report.Verdict, report.Because = api.VerdictNotFound, whyUnknown(describeRef(report.Ref, r), opts.HasLedger)
		return
	}
	if removal == saved && j.Hold != nil {
		report.Because = []string{report.Ref + " is held, but a client or an older Drydock has removed it."}
	} else {
		report.Removal, report.Because = removal, tellRemoval(*removal)
	}
	if image := manifestEntry(p.aside.store.Resolve(removal.Repository), layout.Digest(removal.Digest)); p.isHalfErased(image) {
		finish := fmt.Sprintf("Its erasure has begun and not finished. To finish it: drydock registry delete %s %s --now",
			opts.Store, api.ShellWord(removal.Repository+"@"+removal.Digest))
		report.Verdict, report.Because = api.VerdictRemoved, append(report.Because, finish)
		return
	}
	// An earlier image of the same tag may still be set aside, but is not the one that was asked for.
	if saved == nil || saved.Digest != removal.Digest || !p.hasBlob(layout.Digest(saved.Digest)) {
		report.Verdict, report.Because = api.VerdictRemoved, append(report.Because, p.whatIsLeft(*removal))
		return
	}
	image := api.SetAsideImage{Repository: saved.Repository, Digest: saved.Digest}
	if r.digest == "" {
		image.Tag = r.tag
	}
	report.Verdict, report.Reason = api.VerdictSetAside, api.KeptUndo
	report.UndoCommand = "drydock registry undo " + opts.Store + " --ref " + api.ShellWord(image.Ref())
	switch until := j.Until.Format(time.RFC3339); {
	case j.Hold != nil:
		report.Reason, report.Because = api.KeptHold, append(report.Because, "The hold keeps its blobs until "+until+".")
	case slices.Contains(p.aside.open, j):
		report.Because = append(report.Because, "It is set aside until "+until+".")
	default:
		report.Because = append(report.Because, "It is still set aside, but the next collection purges it.")
	}
}

// lastSetAside returns the journal from which an undo would restore r, and the removal that it records, or nil for both.
func (p *plan) lastSetAside(r ref) (*journal.Journal, *api.Removal) {
	s, journals := p.aside.store, p.journals()
	lost := where(p.aside.holds, func(j *journal.Journal) bool { return !p.hasManifest(j.Hold.Repository, j.Hold.Digest) })
	j, repository, found := findSetAside(s, append(journals, lost...), r)
	if j == nil {
		return nil, nil
	}
	removal := &api.Removal{Repository: repository, Digest: string(found.digest), Operation: clip(j.ID())}
	removal.At = j.Started().Truncate(time.Second)
	// A manifest went by the rule of its last tag.
	for _, repo := range where(j.Repositories, func(repo journal.Repository) bool { return repo.Name == repository }) {
		for _, tag := range repo.Tags {
			if tag.Digest == found.digest && (found.tag == "" || tag.Name == found.tag) {
				removal.Tag, removal.Rule = tag.Name, clip(tag.Rule)
			}
		}
	}
	return j, removal
}

func (p *plan) isHalfErased(image entry) bool { return halfErased(p.aside.store, p.journals())[image] }

func (p *plan) hasBlob(d layout.Digest) bool {
	blob := p.graph.Blob(d)
	return d.Algorithm() != layout.Canonical || blob != nil && blob.State == graph.Present // Blobs are stored by their SHA-256.
}

func (p *plan) hasManifest(repository string, d layout.Digest) bool {
	dir := p.aside.store.Resolve(repository)
	return slices.ContainsFunc(p.graph.Repositories, func(repo *graph.Repository) bool {
		return repo.Dir == dir && slices.ContainsFunc(repo.Revisions, func(n *graph.Node) bool { return isManifest(n) && n.Digest() == d })
	})
}

func (p *plan) whatIsLeft(removal api.Removal) string {
	if p.hasManifest(removal.Repository, layout.Digest(removal.Digest)) {
		return fmt.Sprintf("No undo can bring the tag back, but its image is still in the registry; tag %s@%s again.",
			removal.Repository, removal.Digest)
	}
	return "It is not set aside, so Drydock cannot bring it back; push it again."
}

func tellRemoval(r api.Removal) (sentences []string) {
	what := r.Repository + "@" + r.Digest
	if r.Tag != "" {
		what = fmt.Sprintf("%s:%s (%s)", r.Repository, r.Tag, r.Digest)
	}
	if !r.At.IsZero() {
		what += " at " + r.At.UTC().Format(time.RFC3339)
	}
	sentences = append(sentences, fmt.Sprintf("Operation %s removed %s.", r.Operation, what))
	if r.Rule != "" {
		sentences = append(sentences, "Rule: "+r.Rule+".")
	}
	if !r.InLedger {
		return append(sentences, fmt.Sprintf("The store does not record who approved that; "+
			"if the operation had a target, \"drydock status %s\" does.", api.ShellWord(r.Operation)))
	}
	var approvers []string
	for _, approval := range r.Approvals {
		if approval.Reason != "" {
			approval.Name += " (" + approval.Reason + ")"
		}
		approvers = append(approvers, approval.Name)
	}
	approved := "it needed no approval"
	if len(approvers) > 0 {
		approved = english.WordSeries(approvers, "and") + " approved it"
	}
	return append(sentences, clip(fmt.Sprintf("It was started by %s, and %s.", cmp.Or(r.Requester, "somebody who gave no name"), approved)))
}

func whyUnknown(name string, hasLedger bool) []string {
	causes := "It may never have been pushed, or a client deleted it, or an operation removed it that has no undo window any more. " +
		"With a TARGET instead of --root, this command also searches the worker's ledger."
	if hasLedger {
		causes = "It may never have been pushed, or a client deleted it, or a run removed it whose list the ledger lacks, " +
			"such as one with --root, or one that was killed or has been pruned."
	}
	return []string{name + " is not in the registry, and there is no record of its removal.", causes}
}
