package cache

import (
	"context"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// batch is how many children of one directory a goroutine takes at a time.
const batch = 512

// crew spreads a tree's work over a bounded number of goroutines, and counts the files that it has done.
type crew struct {
	ctx   context.Context
	idle  chan struct{}
	files atomic.Int64
}

func newCrew(ctx context.Context) *crew {
	// More than the cores, because a cold tree is mostly waiting for the disk.
	return &crew{ctx: ctx, idle: make(chan struct{}, min(4*runtime.GOMAXPROCS(0), 32))}
}

// fork never waits for a goroutine: with none idle, the caller does the work.
func (c *crew) fork(group *sync.WaitGroup, work func()) {
	select {
	case c.idle <- struct{}{}:
		group.Go(func() {
			defer func() { <-c.idle }()
			work()
		})
	default:
		work()
	}
}

// each visits a directory's children: the plain ones in batches, and each other one as a task of its own.
func (c *crew) each(children []child, visit func([]child)) {
	var group sync.WaitGroup
	defer group.Wait()
	plain := make([]child, 0, len(children))
	for i, one := range children {
		if one.plain {
			plain = append(plain, one)
		} else if c.ctx.Err() == nil {
			c.fork(&group, func() { visit(children[i : i+1]) })
		}
	}
	for part := range slices.Chunk(plain, batch) {
		switch {
		case c.ctx.Err() != nil:
		case len(part) < batch:
			visit(part)
		default:
			c.fork(&group, func() { visit(part) })
		}
	}
}

// during reports the count of files as the progress of a phase, while work runs.
func (c *crew) during(phase string, total int64, progress func(api.Progress), work func()) {
	c.files.Store(0)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		progress(api.Progress{Phase: phase, Done: c.files.Load(), Total: total})
		select {
		case <-done:
			return
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// directory is an open one. Its path, from the root, is only for messages.
type directory struct {
	fd    int
	inode uint64
	path  string
}

// below keeps only the start of a long path, so that a deep tree costs no more than its depth.
func (d directory) below(name string) string {
	const most = 200
	if len(d.path) > most {
		return d.path[:most] + "…"
	}
	return path.Join(d.path, name)
}
