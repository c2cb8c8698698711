package gate

import "time"

// SetPatience shortens the wait after which a paused write is refused.
func (g *Gate) SetPatience(patience time.Duration) { g.patience = patience }
