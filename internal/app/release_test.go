package app

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

const webRecord = "sh.helm.release.v1.web.v1"

// releaseScene deletes the Helm release "web" as app "shop".
func releaseScene() *scene {
	s := newScene()
	s.record("shop", "web")
	s.input.Release = HelmRelease(api.AppSource{Namespace: "shop", HelmRelease: "web"})
	s.input.Marks = s.input.Release
	s.input.Wanted = []Wanted{{Ref: api.AppRef{APIVersion: "v1", Kind: "Secret", Namespace: "shop", Name: webRecord}}}
	return s
}

func TestReleaseIsTheAppWhateverTheAppIsCalled(t *testing.T) {
	s := releaseScene()
	s.record("shop", "shop")
	s.named(ConfigMap, "own", with("@meta.helm.sh/release-name=web", "@meta.helm.sh/release-namespace=shop"))
	s.named(ConfigMap, "adopted", with("@meta.helm.sh/release-name=shop", "@meta.helm.sh/release-namespace=shop"))
	plan := s.plan()

	require.False(t, entry(t, plan, "own").Outside)
	require.True(t, entry(t, plan, "adopted").Outside)
	require.Equal(t, len(plan.Report.Waves), entry(t, plan, webRecord).Wave)
}

func TestReleaseKeepsItsRecordWhileAnObjectCannotBeSeen(t *testing.T) {
	s := releaseScene()
	s.Down["metrics.example.com"] = "its APIService is down"
	s.input.Wanted = append(s.input.Wanted, Wanted{
		Ref: api.AppRef{APIVersion: "metrics.example.com/v1", Kind: "Rule", Namespace: "shop", Name: "unseen"},
	})
	plan := s.plan()

	require.Equal(t, api.AppUnknown, entry(t, plan, "unseen").State)
	require.Equal(t, api.AppKept, entry(t, plan, webRecord).State)
}

func TestReleaseKeepsTheClaimsOfAStatefulSetThatStays(t *testing.T) {
	s := releaseScene()
	s.named(statefulSet, "db", marked).ClaimPrefixes = []string{"data-db-"}
	s.named(Claim, "data-db-0")

	require.Equal(t, api.AppKept, entry(t, s.plan(), "data-db-0").State)
}
