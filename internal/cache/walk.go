package cache

import (
	"context"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drydock-ops/drydock/api"
)

// batch is how many children of one directory a goroutine takes at a time.
const batch = 512

// listing is about how many children of one directory a scan or a trim holds in memory.
const listing = 16 * batch

// crew spreads the work on a directory tree over a bounded number of goroutines, and counts the files that are done.
type crew struct {
	ctx   context.Context
	idle  chan struct{}
	files atomic.Int64
	// scanning is used only by measureAll.
	scanning census
}

// census estimates the size of a scan from the entries that it has finished.
type census struct{ entries, finished, files atomic.Int64 }

func (c *census) reset() {
	c.entries.Store(0)
	c.finished.Store(0)
	c.files.Store(0)
}

// filesLeft assumes that each unfinished entry is as large as the average finished one.
func (c *census) filesLeft() (files int64, known bool) {
	finished := c.finished.Load()
	if finished == 0 {
		return 0, false
	}
	return c.files.Load() * (c.entries.Load() - finished) / finished, true
}

func newCrew(ctx context.Context) *crew {
	// There are more goroutines than cores, because a walk of files that are not in the page cache mostly waits for the
	// disk.
	return &crew{ctx: ctx, idle: make(chan struct{}, min(4*runtime.GOMAXPROCS(0), 32))}
}

// fork runs work in a new goroutine, or in the caller's if the limit is reached. It never waits for a free goroutine,
// which could deadlock a recursive walk.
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

// each visits a directory's children in parallel: files in batches, and each possible subdirectory on its own.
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

// descend opens a subdirectory, and visits its children as each does.
func (c *crew) descend(parent directory, name string, inode uint64, visit func(directory, []child)) error {
	fd, err := openDir(parent.fd, name)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	dir := directory{fd: fd, inode: inode, path: parent.below(name), closedToTrim: parent.closedToTrim || closedToTrim(name)}
	for {
		children, err := readDir(fd, listing)
		c.each(children, func(part []child) { visit(dir, part) })
		if err != nil || len(children) < listing || c.ctx.Err() != nil {
			return err
		}
	}
}

// during runs work, and meanwhile reports the number of finished files as the progress of a phase.
func (c *crew) during(phase api.Progress, progress func(api.Progress), work func()) {
	phase.Unit = "files"
	c.scanning.reset()
	c.files.Store(0)
	progress(phase)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		phase.Done = c.files.Load()
		if rest, known := c.scanning.filesLeft(); known {
			phase.Total, phase.Estimated = phase.Done+rest, true
		}
		progress(phase)
		select {
		case <-done:
			return
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// directory is an open directory. Its path is relative to the cache's root, for which it is empty, and may be cut short.
type directory struct {
	fd    int
	inode uint64
	path  string
	// closedToTrim is also set below such a directory.
	closedToTrim bool
}

// below returns the path of a child. It cuts a long path short, so that the memory for the paths of a very deep tree
// does not grow with the square of its depth.
func (d directory) below(name string) string {
	const most = 200
	if len(d.path) > most {
		return d.path[:most] + "…"
	}
	return path.Join(d.path, name)
}
