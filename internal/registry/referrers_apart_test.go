package registry

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// signApart pushes a signature of each image to the repository "signatures", a day apart, and returns their tags.
func signApart(s *st.Store, images ...st.Content) (tags []string) {
	for i, image := range images {
		tags = append(tags, image.FollowerTag(".sig"))
		pushAgo(s, time.Duration(9-i)*day, "signatures", st.Image("signature of "+image.Digest), tags[i])
	}
	return tags
}

func TestRegistrySignaturesStoredApartFollowTheirImages(t *testing.T) {
	eachBackend(t, func(t *testing.T, s *st.Store) {
		promoted := pushAgo(s, 20*day, "prod", st.Image("app:v1"), "v1")
		images := pushDaily(s, "app", "v1", "v2", "v3", "v4")
		other := pushAgo(s, 20*day, "other", st.Image("other"), "v1")
		tags := signApart(s, other, promoted, images["v4"], images["v3"], images["v2"])
		sbom := s.Push("signatures", "", st.Image("sbom").About(other))
		s.AgeTree(st.RevisionDir("signatures", sbom.Digest), old)

		collect(s, keepLast(2))

		require.ElementsMatch(t, tags[:4], tagsOf(s, "signatures"))
		s.Pulls("signatures", "", sbom)
	})
}

func TestSignatureStoredApartGoesOnceARuleCoversIt(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	tags := signApart(s, images["v1"], images["v2"])

	collect(s, withRules(api.Retention{Repos: []string{"app"}, KeepLast: 1}))
	require.ElementsMatch(t, tags, tagsOf(s, "signatures"))

	collectOld(s, keepLast(1))
	require.Equal(t, tags[1:], tagsOf(s, "signatures"))
	require.NoDirExists(t, s.Path(st.RevisionDir("app", images["v1"].Digest)))
}

func TestSignatureStoredApartKeepsNoRepositoryInTheCatalog(t *testing.T) {
	s := st.New(t)
	signApart(s, pushDaily(s, "app", "v1")["v1"])
	hadGate(s, 100*day, 0)

	collect(s, withRules(api.Retention{Repos: []string{"app"}, AbandonedAfter: days(1)}))

	require.NoDirExists(t, s.Path(st.Repositories+"/app"))
}

func TestSignatureOfAnUnseenImageStaysUnlessARuleNamesIt(t *testing.T) {
	named := []string{`sha256-.*\.sig`}
	for name, test := range map[string]struct {
		rule api.Retention
		gone int
	}{
		"keepLast":         {api.Retention{KeepLast: 1}, 0},
		"olderThan":        {api.Retention{OlderThan: days(1)}, 0},
		"abandonedAfter":   {api.Retention{AbandonedAfter: days(1)}, 0},
		"named, keepLast":  {api.Retention{Tags: named, KeepLast: 1}, 2},
		"named, olderThan": {api.Retention{Tags: named, OlderThan: days(1)}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			tags := signApart(s, st.Image("1"), st.Image("2"), st.Image("3"))
			hadGate(s, 100*day, 0)
			_, gone := fullVolume(s).free(1, Options{Request: Request{DryRun: true}})
			require.Empty(t, gone)

			collect(s, withRules(test.rule))

			require.ElementsMatch(t, tags[test.gone:], tagsOf(s, "signatures"))
		})
	}
}

func TestSignatureWhoseImageIsGoneTakesNoPlace(t *testing.T) {
	for _, rule := range []api.Retention{{KeepLast: 2}, {KeepLast: 2, Tags: []string{"v.", "sha256-.*"}}} {
		t.Run(fmt.Sprint(rule.Tags), func(t *testing.T) {
			s := st.New(t)
			signature := st.Image("removed earlier").FollowerTag(".sig")
			pushDaily(s, "app", "v1", "v2", "v3", signature)

			collect(s, withRules(rule))

			require.Equal(t, []string{signature, "v2", "v3"}, tagsOf(s, "app"))
		})
	}
}

func TestUndoOfAnImageBringsBackItsSignatureStoredApart(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2", "v3")
	tags := signApart(s, images["v1"], images["v2"], images["v3"])
	collect(s, withWindow(keepLast(1)))

	undoOnly(s, onlyRefs("app:v2"))

	require.ElementsMatch(t, tags[1:], tagsOf(s, "signatures"))
	s.Pulls("signatures", tags[1], st.Image("signature of "+images["v2"].Digest))
}
