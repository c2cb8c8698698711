package registry

import (
	"context"
	"sync"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// previewed is a store that already knows whether it has the two files that mark a special kind of registry.
type previewed struct {
	store.Store
	database, pullThrough error
}

// preview looks for both at once, because on a bucket each look takes a round trip.
func preview(ctx context.Context, s store.Store) store.Store {
	p := &previewed{Store: s}
	var other sync.WaitGroup
	other.Go(func() { p.pullThrough = s.Lookup(ctx, layout.ProxyState) })
	p.database = s.Lookup(ctx, gitLabLock)
	other.Wait()
	return p
}

func (p *previewed) Lookup(ctx context.Context, name string) error {
	switch name {
	case gitLabLock:
		return p.database
	case layout.ProxyState:
		return p.pullThrough
	}
	return p.Store.Lookup(ctx, name)
}
