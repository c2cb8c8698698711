package quarantine_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/filesystem"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/quarantine"
)

func TestQuarantineOfFormat1IsListedAndErased(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, os.DirFS("testdata/format1")))
	s := filesystem.New(root)
	stored, other := layout.DigestOf([]byte("layer")), layout.DigestOf([]byte("other"))
	require.NoError(t, s.WriteFile(t.Context(), quarantine.Path(other), []byte("0ther")))
	require.NoError(t, s.WriteFile(t.Context(), quarantine.Dir+"/notes.txt", nil))

	erased, err := quarantine.Erase(t.Context(), s, s, func(d layout.Digest) bool { return d == stored })

	require.NoError(t, err)
	require.Equal(t, []layout.Digest{stored}, erased)
	left, err := quarantine.List(t.Context(), s)
	require.NoError(t, err)
	require.Equal(t, []layout.Digest{other}, left)

	s.Unlink = func(string) error { return os.ErrPermission }
	_, err = quarantine.Erase(t.Context(), s, s, func(layout.Digest) bool { return true })
	require.ErrorContains(t, err, quarantine.Path(other))
}
