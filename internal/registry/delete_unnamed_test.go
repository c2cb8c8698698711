package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/quarantine"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func erasingRepository(name string, refs ...string) DeleteOptions {
	opts := erasing(refs...)
	opts.Request.Repos = []string{name}
	return opts
}

func TestEraseIsRefusedWhileAnUnnamedTagIsSetAside(t *testing.T) {
	for _, setAside := range [][]string{{"prod:v1"}, {"prod:v1", "ci:t"}} {
		s := st.New(t)
		image := s.Push("ci", "t", st.Image("shared"))
		s.Push("prod", "v1", image)
		s.Age(old)
		mustDelete(s, deleting(setAside...))
		later := s.Push("prod", "v1", st.Image("later"))
		pinned := "prod:v1@" + image.Digest

		refusesToDelete(s, erasingRepository("ci"), pinned+" (set aside) still has")
		refusesToDelete(s, erasing("ci:t"), pinned+" (set aside) still has")
		mustDelete(s, erasingRepository("ci", pinned))

		s.Freed(image)
		s.Pulls("prod", "v1", later)
		require.Empty(t, s.Files(journal.Dir))
	}
}

func TestEraseIsRefusedWhileSomethingUnnamedHasAPlatform(t *testing.T) {
	child := st.Image("secret")
	leaked, earlier := st.Index(child), st.Index(child, st.Image("arm64"))
	for name, c := range map[string]struct {
		repo, tag string
		image     st.Content
		setAside  bool
	}{
		"a tag that is set aside":    {"app", "amd64", child, true},
		"an untagged index":          {"app", "", earlier, false},
		"an index that is set aside": {"app", "", earlier, true},
		"another repository":         {"copy", "", child, false},
		"a copy that is set aside":   {"copy", "", child, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			s.Push("app", "leaked", leaked)
			s.Push(c.repo, c.tag, c.image)
			s.Age(old)
			ref, removed := c.repo+"@"+c.image.Digest, c.repo+"@"+c.image.Digest
			if c.tag != "" {
				ref, removed = c.repo+":"+c.tag+"@"+c.image.Digest, c.repo+":"+c.tag
			}
			if c.setAside {
				mustDelete(s, deleting(removed))
			}

			refusesToDelete(s, erasing("app:leaked"), ref)
			mustDelete(s, erasing("app:leaked", ref))

			s.Freed(leaked)
		})
	}
}

func TestEraseLeavesAHeldImageThatLostItsLinks(t *testing.T) {
	s := st.New(t)
	base := st.Layer("base")
	held := s.Push("app", "v1", st.Image("held", base))
	s.Push("copy", "v1", held)
	s.Push("other", "v1", st.Image("other", base))
	s.Age(old)
	placeHold(s, "app:v1", day)
	s.Remove(st.TagDir("app", "v1"))
	s.Remove(st.RevisionDir("app", held.Digest))
	s.Remove(st.BlobDir(base.Digest))
	damaged := quarantine.Path(layout.Digest(base.Digest))
	s.Write(damaged, "damaged")

	refusesToDelete(s, erasingRepository("app"), "it is held until")
	refusesToDelete(s, erasing("copy:v1"), "it is held until")
	s.Remove(st.TagDir("copy", "v1"))
	s.Remove(st.RevisionDir("copy", held.Digest))
	mustDelete(s, erasingRepository("other"))

	require.Equal(t, []string{damaged}, s.Files(quarantine.Dir))
}

func TestDeleteRejectsAShellsPattern(t *testing.T) {
	for written, meant := range map[string]string{"team/*": "team/.*", "team*": "team.*", "team/*/cache": "team/.*/cache"} {
		err := erasingRepository(written).Validate()

		require.Equal(t, api.CauseBadInput, api.CauseOf(err), written)
		require.ErrorContains(t, err, "'"+meant+"'")
		require.NoError(t, erasingRepository(meant).Validate())
	}
	require.NoError(t, erasingRepository(`team/pr-\d*[a-z]*`).Validate())
}
