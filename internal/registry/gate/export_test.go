package gate

import "time"

// SetPatience shortens the wait after which a paused write is refused.
func (g *Gate) SetPatience(patience time.Duration) { g.patience = patience }

// TrustRegistry is for a fake registry, whose answers do not follow from the store.
func (g *Gate) TrustRegistry() { g.cacheIsOff = true }
