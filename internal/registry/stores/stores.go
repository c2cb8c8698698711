// Package stores chooses the implementation of store.Store. The collector and the gate do not know which ones exist.
package stores

import (
	"github.com/drydock-ops/drydock/internal/registry/filesystem"
	"github.com/drydock-ops/drydock/internal/registry/objectstore"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// At returns the store at a registry's root, as given to --root. It does not access the store yet.
func At(root string) store.Store {
	if objectstore.IsRoot(root) {
		return objectstore.New(root)
	}
	return filesystem.New(root)
}
