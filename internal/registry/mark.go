package registry

import (
	"context"
	"fmt"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// mark decides what is kept. Apart from the graph and the options, it only reads the build dates of some images. The
// order of the steps matters only to the report, which counts each node under the first reason that keeps it.
func (p *plan) mark(ctx context.Context, s store.Reader) {
	builds := newBuildDates(ctx, s, p.observer)
	p.pullThrough = isPullThrough(ctx, s, p.opts.PullThrough)
	applyRules := func() {
		for _, repo := range p.graph.Repositories {
			p.keepTags(repo, builds)
		}
	}
	if p.room != nil {
		p.rules, _ = p.waitingRules() // The tags can be offered to a goal of free space only once.
	}
	p.keepHolds()
	p.readDatesAhead(builds)
	applyRules()
	if p.pullThrough {
		p.keepFetchedByDigest()
	}
	p.keepInUse()
	p.keepListed()
	why := p.opts.InUse.Unknown
	if why != "" {
		p.Warn("", "all tags and manifests are kept, because the images in use are not known: "+why)
		p.keepAll(api.KeptClusterUnknown, "the images in use are not known: "+why, func(n *graph.Node) bool {
			return n.Kind == graph.Tag || isManifest(n)
		})
	}
	if p.opts.KeepUntagged {
		p.keepAll(api.KeptUntagged, "--keep-untagged keeps every manifest", isManifest)
	}
	for _, doubt := range p.graph.Doubts {
		doubt.Node.Keep(&graph.Cause{Reason: api.KeptDoubt, Detail: "of " + doubt.Path + ": " + doubt.Problem})
	}
	p.keepRecent(func(n *graph.Node) bool { return n.Kind != graph.Blob })
	p.keepWithinBudgets(builds)
	if p.room == nil {
		p.keepWhilePullsAreUnknown(applyRules)
	}
	p.keepUntagged()
	if p.room != nil {
		p.makeRoom()
	}
	p.keepAll(causeUnapproved.Reason, causeUnapproved.Detail, p.unapproved)
	p.keepSetAside() // This comes first, because a request for a blob that is set aside makes the blob look recent.
	p.keepRecent(isBlob)
	p.keepBlobsIfUnreadable(p.graph.Blind)
	for _, missing := range p.graph.Missing {
		if !missing.Node.Garbage() && !p.pullThrough {
			p.Warn(missing.Path, missing.Problem)
		}
	}
}

func (p *plan) keepAll(reason api.KeepReason, detail string, applies func(*graph.Node) bool) {
	cause := &graph.Cause{Reason: reason, Detail: detail}
	for n := range p.graph.Nodes() {
		if n.Garbage() && applies(n) {
			n.Keep(cause)
		}
	}
}

// keepBlobsIfUnreadable keeps every blob if path is set. It names an unreadable file that could refer to any of them.
func (p *plan) keepBlobsIfUnreadable(path string) {
	if path != "" {
		p.keepAll(api.KeptDoubt, path+" cannot be read", isBlob)
	}
}

func (p *plan) keepRecent(among func(*graph.Node) bool) {
	cutoff := p.cutoff().UnixNano()
	p.keepAll(api.KeptRecent, fmt.Sprintf("it was pushed or pulled within the minimum age, %s", api.Duration(p.opts.minAge())),
		func(n *graph.Node) bool { return among(n) && n.UsedSince(cutoff) && !n.IsHusk() })
}

var causeUnapproved = &graph.Cause{Reason: api.KeptUnapproved, Detail: "the confirmed plan did not list it"}

// approves reports whether the run has no confirmed plan, or one that lists a tag or manifest.
func (p *plan) approves(n *graph.Node) bool {
	return p.approved == nil || p.approved[expiredTag(n).Key()]
}

// unapproved reports whether a node is a tag or manifest that a confirmed plan should have listed, and did not.
func (p *plan) unapproved(n *graph.Node) bool {
	return (isTag(n) || !p.opts.PlannedAt.IsZero() && isManifest(n)) && !p.approves(n)
}

func isTag(n *graph.Node) bool { return n.Kind == graph.Tag && n.State == graph.Present }

func isBlob(n *graph.Node) bool { return n.Kind == graph.Blob }

func isManifest(n *graph.Node) bool { return n.Kind == graph.Revision && n.State == graph.Present }

func expiredTag(n *graph.Node) api.ExpiredTag {
	if n.Kind == graph.Revision {
		return api.ExpiredTag{Repository: n.Repo.Name(), Digest: n.Name()}
	}
	return api.ExpiredTag{Repository: n.Repo.Name(), Tag: n.Name(), Digest: string(n.Link())}
}
