package parallel

import (
	"context"
	"sync"
)

// Try is Each for calls that may fail. It begins no call after one has failed, but lets those finish that have begun. It
// returns the first failure, or else ctx's error.
func Try(ctx context.Context, count, workers int, do func(i int) error) error {
	going, stop := context.WithCancel(ctx)
	defer stop()
	var once sync.Once
	var first error
	Each(going, count, workers, func(i int) {
		if err := do(i); err != nil {
			once.Do(func() { first = err })
			stop()
		}
	})
	if first != nil {
		return first
	}
	return ctx.Err()
}
