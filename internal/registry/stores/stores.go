// Package stores chooses the implementation of store.Store. The collector and the gate do not know which ones exist.
package stores

import (
	"github.com/drydock-ops/drydock/internal/registry/filesystem"
	"github.com/drydock-ops/drydock/internal/registry/objectstore"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/s3"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// NewDriver returns the driver of a bucket. Only tests replace it, before they open any store.
var NewDriver = func(root store.Root) driver.Driver { return s3.New(root) }

// At returns the store at a registry's root, as given to --root. It does not access the store yet, so a root that cannot
// be parsed is reported when the store is first used.
func At(text string) store.Store {
	root, err := store.ParseRoot(text)
	if err == nil && !root.InBucket() {
		return filesystem.New(root.Dir)
	}
	return objectstore.New(root, NewDriver(root), err)
}
