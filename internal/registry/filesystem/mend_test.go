package filesystem

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/quarantine"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// withDamagedBlob returns a locked store in which the blob "sound" has other bytes of the same size.
func withDamagedBlob(t *testing.T) (*Store, layout.Digest) {
	t.Helper()
	s, d := New(t.TempDir()), layout.DigestOf([]byte("sound"))
	require.NoError(t, s.openTable())
	t.Cleanup(func() { _ = s.Close() })
	_, err := s.Lock(t.Context(), true)
	require.NoError(t, errors.Join(err, s.WriteFile(t.Context(), layout.BlobData(d), []byte("wrong"))))
	return s, d
}

func requireBlob(t *testing.T, s *Store, d layout.Digest, want string) {
	t.Helper()
	content, err := os.ReadFile(s.Path(layout.BlobData(d)))
	require.NoError(t, err)
	require.Equal(t, want, string(content))
}

// afterRead is a context that calls do once a quarantine has read its blob, at which point it makes its directory.
type afterRead struct {
	context.Context
	store *Store
	do    func()
}

func (c afterRead) Err() error {
	if c.store.has(quarantine.Dir) {
		c.do()
	}
	return c.Context.Err()
}

func TestQuarantineLeavesABlobThatAPushReplacedAfterItWasRead(t *testing.T) {
	s, d := withDamagedBlob(t)
	push := sync.OnceFunc(func() { require.NoError(t, s.WriteFile(t.Context(), layout.BlobData(d), []byte("sound"))) })

	err := s.quarantine(afterRead{t.Context(), s, push}, d)

	require.ErrorIs(t, err, store.ErrNotDamaged)
	requireBlob(t, s, d, "sound")
}

func TestQuarantineWaitsForARequestThatClaimsTheBlob(t *testing.T) {
	s, d := withDamagedBlob(t)
	request := s.table.Begin()
	require.NoError(t, request.Add(t.Context(), layout.Blob(d)))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()

	require.ErrorIs(t, s.quarantine(ctx, d), context.DeadlineExceeded)
	requireBlob(t, s, d, "wrong")
	require.NoError(t, request.Release())
	require.NoError(t, s.quarantine(t.Context(), d))
	require.NoFileExists(t, s.Path(layout.BlobData(d)))
}

func TestPutBlobWritesOnlyBytesThatHaveTheDigest(t *testing.T) {
	s, d := withDamagedBlob(t)

	require.ErrorIs(t, s.PutBlob(t.Context(), d, strings.NewReader("worse")), manifest.ErrCorrupt)

	requireBlob(t, s, d, "wrong")
	require.Equal(t, []string{layout.Data}, entriesOf(s.rootDir, layout.Blob(d)))
}

func TestSettleEndsThoughRequestsKeepTouchingTheDirectory(t *testing.T) {
	s, d := withDamagedBlob(t)
	settled := make(chan struct{})
	go func() {
		s.Settle(layout.Blob(d))
		close(settled)
	}()

	require.Eventually(t, func() bool {
		select {
		case <-settled:
			return true
		default:
			_ = os.Chtimes(s.Path(layout.Blob(d)), time.Now(), time.Now())
			return false
		}
	}, time.Minute, 50*time.Millisecond)
}
