package filesystem

import (
	"context"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// probe refuses early a store that has blobs but no repositories, because every blob would look like garbage. The scan
// checks this again.
func probe(root rootDir) error {
	top, err := openRepositories(root)
	if vanished(err) {
		return nil
	} else if err == nil {
		top.close()
	}
	return err
}

// openRepositories opens repositories/. If that is missing or empty although there are blobs, it refuses the store. It
// returns fs.ErrNotExist only if there are no blobs either.
func openRepositories(root rootDir) (dir, error) {
	hasBlobs := hasData(root) // Blobs are checked first, because a push creates its repository before its first blob.
	where := root.Path(layout.Repositories)
	top, err := openRoot(root, layout.Repositories)
	switch {
	case vanished(err) && hasBlobs:
		return top, api.Refused("the store has blobs, but %s is missing; is its volume mounted?", where)
	case err != nil && !vanished(err):
		return top, api.Refused("cannot read %s: %v", where, err)
	case hasBlobs && !slices.ContainsFunc(top.entries, layout.IsRepository):
		top.close()
		return top, api.Refused("the store has blobs, but %s is empty; is its volume mounted? "+
			"If every repository was deleted on purpose, create an empty directory in it", where)
	}
	return top, err
}

// checkBlobsExist refuses a store whose blobs volume seems not to be mounted. A store that has merely lost its blobs
// still has the shard directories, such as blobs/sha256/ab, because nothing removes those.
func (s *scanner) checkBlobsExist() error {
	hasManifests := func(r *graph.Repository) bool {
		return slices.ContainsFunc(r.Revisions, func(n *graph.Node) bool { return n.State == graph.Present })
	}
	if len(s.Graph.Blobs) > 0 || !slices.ContainsFunc(s.Graph.Repositories, hasManifests) || len(entriesOf(s.root, shardsDir)) > 0 {
		return nil
	}
	return api.Refused("the store has manifests, but %s is missing or empty; is its volume mounted?", s.root.Path(layout.Blobs))
}

const shardsDir = layout.Blobs + "/" + layout.Canonical

func hasData(root rootDir) bool {
	return slices.ContainsFunc(entriesOf(root, shardsDir), func(shard string) bool {
		return slices.ContainsFunc(entriesOf(root, shardsDir+"/"+shard), func(sum string) bool {
			return root.has(shardsDir + "/" + shard + "/" + sum + "/" + layout.Data)
		})
	})
}

// entriesOf returns nothing for a directory that cannot be read.
func entriesOf(root rootDir, name string) []string {
	entries, _ := root.List(context.Background(), name)
	return entries
}
