package registry

import (
	"context"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// A pull-through cache has the layout of any other store, but differs in three ways.
//
//   - It writes while it serves a GET, Distribution 2.8 even after the response has ended, and it deletes on timers of
//     its own. A gate can claim none of that, so a cache is changed only while it is stopped.
//   - It writes a tag's link again whenever the upstream confirms that tag. The link's time is therefore the tag's last
//     pull, with no gate, and there are no pushes.
//   - It holds only what clients asked for, and fetches the rest on demand. A missing layer or manifest is no damage.

// isPullThrough believes the registry's configuration if that is known, because the file outlives a change of it.
func isPullThrough(ctx context.Context, s store.Reader, configured *bool) bool {
	if configured != nil {
		return *configured
	}
	return s.Lookup(ctx, layout.ProxyState) == nil
}

// refuseRunningCache refuses to change a cache's store beside a gate.
func refuseRunningCache(ctx context.Context, s store.Reader) error {
	if !isPullThrough(ctx, s, nil) {
		return nil
	}
	return api.Refused("%s exists, so this registry is a pull-through cache, which writes to its store where a gate cannot protect it; "+
		"add --stop, or with --root stop the registry and add --offline. "+
		"If it is no longer a cache, delete that file", s.Path(layout.ProxyState))
}

// ErrCheckOfCache is the refusal to check a pull-through cache.
var ErrCheckOfCache error = api.Refused("the registry is a pull-through cache, which fetches whatever it lacks, " +
	"so its store does not show which tags can be pulled; check its upstream instead")

// keepFetchedByDigest gives a cached manifest that never had a tag the longest olderThan of its repository. A pull by
// digest leaves no trace in a cache, so that time counts from when the manifest was fetched.
func (p *plan) keepFetchedByDigest() {
	if p.room != nil {
		return // A goal of free space overrides olderThan.
	}
	for _, repo := range p.graph.Repositories {
		var window api.Duration
		for _, r := range p.rules.covering(repo) {
			window = max(window, r.OlderThan)
		}
		since := p.graph.Started.Add(-window.Std()).UnixNano()
		fetched := func(n *graph.Node) bool {
			return window > 0 && isManifest(n) && len(n.History()) == 0 && n.Used >= since
		}
		keepEach(where(repo.Revisions, fetched), retained("the cache fetched it by digest within %s", window))
	}
}
