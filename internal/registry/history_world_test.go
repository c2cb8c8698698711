package registry

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// world is a store whose clock a test moves, and whose collector it can kill.
type world struct {
	*st.Store
	advance func(time.Duration)
	// open returns the store for one process. If changes is positive, that process is killed before it makes that many.
	open  func(changes int64) store.Store
	files func() []string
	// lossIsUse is set if the loss of a tag counts as a use of the image's other tags.
	lossIsUse bool
}

var errKilled = errors.New("the process was killed")

// diskWorld keeps its clock in the future, so whatever has a time of the present was written since the clock last moved.
func diskWorld(t *testing.T) world {
	t.Helper()
	s, epoch := st.New(t), time.Now().Add(100*day)
	now := epoch
	advance := func(d time.Duration) {
		require.NoError(t, filepath.Walk(s.Root, func(path string, info fs.FileInfo, err error) error {
			if err != nil || !info.ModTime().Before(epoch.Add(-day)) {
				return err
			}
			return os.Chtimes(path, now, now)
		}))
		now = now.Add(d)
	}
	open := func(changes int64) store.Store {
		r := &mortalRig{rig: newRig(s.Root)}
		r.ahead, r.Removers = time.Until(now), 1
		r.left.Store(changes)
		unlink := r.Unlink
		r.Unlink = func(path string) error {
			if r.left.Add(-1) == 0 {
				panic(errKilled)
			}
			return unlink(path)
		}
		return r
	}
	return world{Store: s, advance: advance, open: open, files: func() []string { return s.Files("docker") }, lossIsUse: true}
}

// mortalRig also stops an undo. That writes links on several goroutines, so it fails them instead of panicking.
type mortalRig struct {
	*rig
	left atomic.Int64
	dead atomic.Bool
}

func (r *mortalRig) Lock(ctx context.Context, vouched bool) (store.Writer, error) {
	_, err := r.rig.Lock(ctx, vouched)
	return r, err
}

func (r *mortalRig) dies() bool {
	if r.left.Add(-1) == 0 {
		r.dead.Store(true)
	}
	return r.dead.Load()
}

func (r *mortalRig) PutLink(ctx context.Context, dir string, target layout.Digest) error {
	if r.dies() {
		return errKilled
	}
	return r.rig.PutLink(ctx, dir, target)
}

func (r *mortalRig) PutTags(ctx context.Context, tags []store.Tag, done func(int, layout.Digest)) error {
	for i := range tags {
		if r.dies() {
			return errKilled
		}
		if err := r.rig.PutTags(ctx, tags[i:i+1], func(_ int, existing layout.Digest) { done(i, existing) }); err != nil {
			return err
		}
	}
	return nil
}

// bucketWorld kills a process by refusing all its further requests, which leaves its marker, claims and notices behind.
func bucketWorld(t *testing.T) world {
	t.Helper()
	b := st.NewBucket(t)
	proxy := b.Proxy()
	open := func(changes int64) store.Store {
		var made atomic.Int64
		proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
			if r.Method != http.MethodGet && r.Method != http.MethodHead {
				made.Add(1)
			}
			if changes > 0 && made.Load() >= changes {
				st.Fail(w, http.StatusForbidden, "AccessDenied")
				return
			}
			r.Pass(w)
		})
		return stores.At(proxy.Root)
	}
	s := &st.Store{Backend: b.Instant(), T: t}
	return world{Store: s, advance: b.Memory.Advance, open: open, files: func() []string { return b.Names("docker") }}
}

// throughGate makes requests as a gate does: each claims what it relies on, is served, and is then recorded as a use.
func (w world) throughGate(requests func(request func(use store.Use, serve func()))) {
	w.T.Helper()
	gate, err := w.open(0).OpenGate(zerolog.Nop())
	require.NoError(w.T, err)
	requests(func(use store.Use, serve func()) {
		use.Repo = layout.Named(use.Name)
		claim := gate.Begin()
		require.NoError(w.T, claim.Add(w.T.Context(), use))
		serve()
		claim.Confirm()
		require.NoError(w.T, claim.Release())
	})
	require.NoError(w.T, gate.Close())
}

// runKilled runs a command that is killed at one of its changes, unless it makes fewer.
func (w world) runKilled(changes int64, command func(store.Store) error) {
	s := w.open(changes)
	defer func() {
		_ = s.Close()
		if cause := recover(); cause != nil && cause != any(errKilled) {
			panic(cause)
		}
	}()
	_ = command(s)
}
