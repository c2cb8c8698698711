package filesystem

import (
	"context"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// Parallelism exceeds the number of CPUs, because the calls wait for the disk.
func (rootDir) Parallelism() int { return 32 }

// Survey lists nothing, because a directory's entries tell neither a blob's size nor a link's content.
func (s *Store) Survey(context.Context, store.Questions, graph.Observer) store.Survey {
	return store.ByName{Reader: s}
}
