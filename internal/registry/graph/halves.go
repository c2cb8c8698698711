package graph

import (
	"os"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// Probe refuses at once a store whose blobs would all look like garbage. A scan checks that again.
func Probe(root layout.Root) error {
	top, err := openRepositories(root)
	if vanished(err) {
		return nil
	} else if err == nil {
		top.close()
	}
	return err
}

// openRepositories passes on "does not exist" only for a store that has no blobs either.
func openRepositories(root layout.Root) (dir, error) {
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
	hasManifests := func(r *Repository) bool {
		return slices.ContainsFunc(r.Revisions, func(n *Node) bool { return n.State == Present })
	}
	if len(s.graph.Blobs) > 0 || !slices.ContainsFunc(s.graph.Repositories, hasManifests) || len(entriesOf(s.root, shardsDir)) > 0 {
		return nil
	}
	return api.Refused("the store has manifests, but %s is missing or empty; is its volume mounted?", s.root.Path(layout.Blobs))
}

const shardsDir = layout.Blobs + "/" + layout.Canonical

func hasData(root layout.Root) bool {
	return slices.ContainsFunc(entriesOf(root, shardsDir), func(shard string) bool {
		return slices.ContainsFunc(entriesOf(root, shardsDir+"/"+shard), func(sum string) bool {
			_, err := os.Lstat(root.Path(shardsDir + "/" + shard + "/" + sum + "/" + layout.Data))
			return err == nil
		})
	})
}

// entriesOf is empty for a directory that cannot be read.
func entriesOf(root layout.Root, name string) []string {
	d, err := openRoot(root, name)
	if err != nil {
		return nil
	}
	d.close()
	return d.entries
}
