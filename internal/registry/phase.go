package registry

import (
	"context"

	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// inParallel runs one phase of progress, with as many calls at once as the store serves well. It begins no call after one
// has failed or ctx has ended, and then returns that error.
func (o *observer) inParallel(ctx context.Context, s store.Reader, phase string, count int, do func(i int) error) error {
	if count == 0 {
		return ctx.Err()
	}
	o.Begin(phase, count)
	return parallel.Try(ctx, count, s.Parallelism(), func(i int) error {
		defer o.Advance(0)
		return do(i)
	})
}
