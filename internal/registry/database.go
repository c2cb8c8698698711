package registry

import (
	"context"
	"errors"
	"io/fs"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// gitLabLock exists while GitLab's registry keeps its metadata in a database. The file filesystem-in-use beside it says
// the opposite. If both exist, GitLab itself refuses to start.
const gitLabLock = "docker/registry/lockfiles/database-in-use"

// refuseDatabase runs before all other checks, because their messages would advise the user how to start a collection.
func refuseDatabase(ctx context.Context, s store.Reader) error {
	switch err := s.Lookup(ctx, gitLabLock); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case api.CauseOf(err) != "", ctx.Err() != nil: // The store has said what is wrong with it.
		return err
	case err != nil:
		return api.Refused("cannot tell whether this is the store of GitLab's registry with its metadata database: %v", err)
	}
	return api.Refused("%s exists, so this is the store of GitLab's registry with its metadata database. Only that database knows "+
		"which blobs are in use, so leave them to GitLab's own online garbage collection", s.Path(gitLabLock))
}

// share counts some of the store's blobs and their bytes.
type share struct{ blobs, bytes int64 }

func (s *share) add(n *graph.Node) {
	s.blobs++
	s.bytes += n.Size()
}

func (s share) mostOf(whole share) bool { return 2*s.blobs > whole.blobs || 2*s.bytes > whole.bytes }

// trifling reports whether s is no more than a test image or two, which is too little to judge a registry by.
func (s share) trifling() bool { return s.blobs <= 8 && s.bytes < 1<<20 }

// refuseUntraced refuses a store that looks as if its tags or manifests were kept in a database: no tag accounts for
// most of its blobs, and the plan would remove some of those.
func (p *plan) refuseUntraced(condemned map[string]bool) error {
	p.trace(condemned)
	var whole, untraced share
	for _, n := range p.graph.Blobs {
		if n.State == graph.Present {
			whole.add(n)
			if n.Origin() != graph.Ordinary {
				untraced.add(n)
			}
		}
	}
	if p.opts.AllowMostlyUntagged || !untraced.mostOf(whole) || untraced.trifling() || !p.removesUntraced() {
		return nil
	}
	return api.Refused("%d of the store's %d blobs (%s of %s) belong to repositories with no tag, "+
		"to images that never had a tag, or to no repository. "+
		"This is typical of a registry that keeps its tags in a database, as Harbor, OpenShift and GitLab do. "+
		"A collection would delete such a registry's images, so use its own collector. If clients pull by digest, add --keep-untagged. "+
		"If this is a plain Distribution registry and all of that is garbage, add --allow-mostly-untagged "+
		"(allowMostlyUntagged in a target or request)", untraced.blobs, whole.blobs, size(untraced.bytes), size(whole.bytes))
}

// trace sets each node's Origin. A node also counts as ordinary if this run keeps it for a reason other than a tag, or
// if an earlier run set it aside or found it to be garbage.
func (p *plan) trace(condemned map[string]bool) {
	p.graph.Trace(func(n *graph.Node) bool {
		switch {
		case n.Cause != nil && (n.Cause.Reason == api.KeptDoubt || n.Cause.Reason == api.KeptUndo || n.Cause.Reason == api.KeptHold):
			return true
		case n.Kind == graph.Blob:
			return p.aside.purge[n] || len(condemned) > 0 && condemned[shortDigest(n)]
		}
		return p.opts.KeepUntagged && isManifest(n)
	})
}

func (p *plan) removesUntraced() bool {
	for n := range p.graph.Nodes() {
		if n.Garbage() && n.State == graph.Present && n.Kind != graph.Upload && n.Origin() != graph.Ordinary {
			return true
		}
	}
	return false
}
