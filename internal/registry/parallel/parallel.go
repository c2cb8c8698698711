// Package parallel spreads a loop over goroutines.
package parallel

import (
	"context"
	"sync"
	"sync/atomic"
)

// Each calls do for 0 to count-1, on at most workers goroutines. It begins no call once ctx has ended.
func Each(ctx context.Context, count, workers int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < count && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var others sync.WaitGroup
	for range min(workers, count) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}
