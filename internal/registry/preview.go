package registry

import (
	"context"
	"sync"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// previewed is a store that has been opened, and knows whether it has the two files that mark a special kind of registry.
type previewed struct {
	store.Store
	opened, database, pullThrough error
}

// preview does all three at once, because on a bucket each takes a round trip.
func preview(ctx context.Context, s store.Store) store.Store {
	p := &previewed{Store: s}
	var others sync.WaitGroup
	others.Go(func() { p.pullThrough = s.Lookup(ctx, layout.ProxyState) })
	others.Go(func() { p.database = s.Lookup(ctx, gitLabLock) })
	p.opened = s.Open(ctx)
	others.Wait()
	return p
}

func (p *previewed) Open(context.Context) error { return p.opened }

func (p *previewed) Lookup(ctx context.Context, name string) error {
	switch name {
	case gitLabLock:
		return p.database
	case layout.ProxyState:
		return p.pullThrough
	}
	return p.Store.Lookup(ctx, name)
}
