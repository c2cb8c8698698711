package filesystem_test

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/filesystem"
	"github.com/drydock-ops/drydock/internal/registry/stamp"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

type phase struct {
	name        string
	done, total int
}

// phases records a scan's progress.
type phases struct {
	mu  sync.Mutex
	all []phase
}

func (*phases) Warn(string, string) {}
func (p *phases) Begin(name string, total int) {
	p.all = append(p.all, phase{name: name, total: total})
}
func (p *phases) Advance(int64)      { p.Add(1) }
func (p *phases) Add(units int)      { p.change(func(last *phase) { last.done += units }) }
func (p *phases) Expect(units int)   { p.change(func(last *phase) { last.total += units }) }
func (p *phases) Estimate(total int) { p.change(func(last *phase) { last.total = total }) }

func (p *phases) change(do func(last *phase)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do(&p.all[len(p.all)-1])
}

func openStore(t *testing.T, root string) *filesystem.Store {
	t.Helper()
	s := filesystem.New(root)
	require.NoError(t, s.Open(t.Context()))
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestScanCountsBlobsAndLinksAndNotRepositories(t *testing.T) {
	disk := st.New(t)
	disk.Push("app", "v1", st.Image("first"))
	disk.Push("app", "v2", st.Image("second"))
	disk.Push("web", "v1", st.Image("third"))
	var progress phases

	_, err := openStore(t, disk.Root).Scan(t.Context(), &progress)

	require.NoError(t, err)
	require.Equal(t, []phase{{"reading blobs", 9, 9}, {"reading tags and links", 12, 12}}, progress.all)
}

func TestOldStampThatWasRenewedSinceTheScanStays(t *testing.T) {
	disk := st.New(t)
	revision := st.RevisionDir("app", disk.Push("app", "v1", st.Image("first")).Digest)
	renewed, long := stamp.Pulled(revision), time.Now().Add(-2*stamp.Lifetime)
	for _, name := range []string{renewed, stamp.Untagged(revision)} {
		disk.Write(name, "")
		require.NoError(t, os.Chtimes(disk.Path(name), long, long))
	}
	s := openStore(t, disk.Root)
	w, err := s.Lock(t.Context(), true)
	require.NoError(t, err)
	g, err := s.Scan(t.Context(), &phases{})
	require.NoError(t, err)

	require.NoError(t, os.Chtimes(disk.Path(renewed), time.Now(), time.Now()))
	w.BeginSweep(g, g.Started, &phases{}).End(t.Context(), nil)

	require.Equal(t, []string{renewed}, disk.Files(stamp.Dir))
}
