// Package stores chooses the implementation of store.Store. No other package knows which ones exist.
package stores

import (
	"github.com/drydock-ops/drydock/internal/registry/filesystem"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// At returns the store at a registry's root, as given to --root. It does not access the store yet.
func At(root string) store.Store { return filesystem.New(root) }
