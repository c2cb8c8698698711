package registry

import (
	"crypto/sha512"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// pushBySHA512 pushes an image whose manifest knows one layer only by its SHA-512.
func pushBySHA512(s *st.Store, repo, tag, name string) (image, stored st.Content) {
	s.T.Helper()
	stored = st.Layer(name)
	named := stored
	named.Digest = fmt.Sprintf("sha512:%x", sha512.Sum512(stored.Body))
	image = s.Push(repo, tag, st.Image(name, named))
	if _, onDisk := s.Backend.(st.Disk); onDisk { // Write the links that Distribution 2.8 and 3 would write.
		s.Remove(st.BlobDir(named.Digest))
		require.NoError(s.T, s.PutBlob(repo, stored))
		s.Write(st.LayerDir(repo, named.Digest)+"/link", stored.Digest)
	}
	return image, stored
}

func TestRegistryLayerUploadedBySHA512(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		kept, _ := pushBySHA512(s, "app", "v1", "kept")
		garbage, stored := pushBySHA512(s, "app", "", "garbage")
		require.DirExists(t, s.Path(st.BlobDir(stored.Digest)))

		require.Empty(t, collectOld(s, withWindow(Options{})).Warnings)
		undo(s)
		s.Pulls("app", "", garbage)
		collectOld(s, Options{Request: Request{UntaggedAfter: new(days(1))}}) // A yes would spare it, because it has just been pulled.

		s.Pulls("app", "v1", kept)
		s.Freed(garbage, stored)
		require.NoDirExists(t, s.Path(st.LayerDir("app", garbage.Blobs[1].Digest)))
		_, err := Check(t.Context(), s.Root, true, nil)
		require.NoError(t, err)
	})
}
