package filesystem

import (
	"context"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// probe refuses at once a store whose blobs would all look like garbage. A scan checks that again.
func probe(root rootDir) error {
	top, err := openRepositories(root)
	if vanished(err) {
		return nil
	} else if err == nil {
		top.close()
	}
	return err
}

// openRepositories passes on "does not exist" only for a store that has no blobs either.
func openRepositories(root rootDir) (dir, error) {
	hasBlobs := hasData(root) // before the other half: a blob's repository exists before it does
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

// checkBlobsExist tells a blobs volume that is not mounted from a store of dangling links: shards are never removed.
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
