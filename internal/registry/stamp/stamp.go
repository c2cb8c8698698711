// Package stamp names the two times that a gate records for a manifest besides its last use: when it was last pulled by
// digest, and when it last lost a tag. Both count as a use, but only a pull shows that somebody still wants the image.
//
// On a filesystem a stamp is the mtime of an empty file of that name. In a bucket it is an entry for that name in the claims.
package stamp

import (
	"time"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// Dir holds the stamps. Its name ends with the version of their format.
const Dir = claim.Dir + "/stamps.v1"

// Lifetime is how long a pull protects an image that has no tag. Older stamps may be deleted.
const Lifetime = 30 * 24 * time.Hour

// Pulled names the stamp of a manifest's last pull by digest. revision is the directory of the manifest's link.
func Pulled(revision string) string { return name(revision) + ".pulled" }

// Untagged names the stamp of the last time that a tag left a manifest, by being overwritten or deleted.
func Untagged(revision string) string { return name(revision) + ".untagged" }

func name(revision string) string { return Dir + "/" + layout.DigestOf([]byte(revision)).Hex()[:32] }

// Apply gives each manifest its stamps. timeOf returns a stamp's time in Unix nanoseconds, or 0 if there is none.
func Apply(g *graph.Graph, timeOf func(name string) int64) {
	for _, repo := range g.Repositories {
		for _, n := range repo.Revisions {
			dir := n.Dir()
			n.SetStamps(timeOf(Pulled(dir)), timeOf(Untagged(dir)))
		}
	}
}
