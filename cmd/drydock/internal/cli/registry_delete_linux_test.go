package cli

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRegistryDeleteShowsItsPlanAndNeedsAYes(t *testing.T) {
	s, old := storeOfTwoTags(t)
	args := []string{"delete", "--root", s.Root, "--offline", "app:old"}
	unasked := runRegistry("y\n", args...)
	require.Equal(t, 3, unasked.status)
	require.Contains(t, unasked.errOut, "--yes")

	var out, errOut bytes.Buffer
	require.Equal(t, 3, Main(append([]string{"registry"}, args...), terminalWith(t, "n"), &out, &errOut))
	require.Contains(t, errOut.String(), "  app:old  "+abbreviatedDigest(old.Digest))
	require.Contains(t, errOut.String(), "Delete 1 tag, 1 manifest and 3 blobs? [y/N]")
	s.Pulls("app", "old", old)

	require.Zero(t, Main(append([]string{"registry"}, args...), terminalWith(t, "y"), &out, &errOut), errOut.String())
	require.Contains(t, out.String(), "--operation registry-delete-")
	s.Lacks("app", "old")

	erased := runRegistry("", append(args, "--now", "--yes")...)
	require.Zero(t, erased.status, erased.errOut)
	require.Contains(t, erased.out, "from the undo window of registry-delete-")
	s.Freed(old)
}

func TestRegistryDeleteRejectsWhatNamesNoImage(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	for want, args := range map[string][]string{
		"give a TARGET and then an image": {"app:old"},
		"nothing is named":                {"--root", s.Root},
		"names no tag":                    {"--root", s.Root, "app"},
		"name is empty":                   {"--root", s.Root, ""},
		"empty pattern":                   {"--root", s.Root, "--repo", ""},
		"--stop needs a TARGET":           {"--root", s.Root, "app:old", "--stop"},
	} {
		run := runRegistry("", append([]string{"delete", "--yes"}, args...)...)

		require.Equal(t, 2, run.status, run.errOut)
		require.Contains(t, run.errOut, want)
	}
}
