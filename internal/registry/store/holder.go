package store

import (
	"context"

	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// Holder writes the records of holds beside any collector. A collector reads them after its Lock, so a record binds every
// collector that locks the store later. Spare binds one that has locked it already. A filesystem's locks may not reach
// other nodes, so a collector there also reads the records before each wave.
type Holder interface {
	// WriteFile atomically and durably writes one of Drydock's own files.
	WriteFile(ctx context.Context, name string, content []byte) error
	// Delete removes one of Drydock's own files, if it exists.
	Delete(ctx context.Context, name string) error
	// Spare claims the directories of tags and manifests as a gate would. Once it has returned nil, each of them is gone
	// already, or no collector that locked the store before the call will remove it. It tells the observer of any long wait.
	Spare(ctx context.Context, dirs []string, observer graph.Observer) error
}
