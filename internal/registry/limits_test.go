package registry

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryPlanThatPassesACapChangesNothing(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2", "v3")
	before := s.Snapshot("docker")
	for _, caps := range []policy.Caps{{MaxTags: new(int64(1))}, {MaxManifests: new(int64(1))}, {MaxBytes: "1B"}} {
		for _, dryRun := range []bool{true, false} {
			// What is set aside counts, although it frees nothing yet.
			opts := withDefaults(withWindow(keepLast(1)))
			opts.Caps, opts.DryRun = caps, dryRun
			report, _, err := Collect(t.Context(), s.Root, opts, nil)
			require.Equal(t, api.CauseRefused, api.CauseOf(err))
			require.Equal(t, dryRun, report.Removed.Tags == 2, "only a dry run shows the refused plan")
			require.Equal(t, before, s.Snapshot("docker"))
		}
	}
	opts := withWindow(keepLast(1))
	opts.Caps = policy.Caps{MaxTags: new(int64(2))}
	require.EqualValues(t, 2, collect(s, opts).Removed.Tags)
	purged := collectLater(s, 2*day, Options{Caps: policy.Caps{MaxBytes: "1B"}})
	require.Equal(t, st.Size(images["v1"], images["v2"]), purged.Removed.Bytes, "an ended undo window does not count again")
}

func TestRegistryApprovedPlanRemovesNothingThatCameLater(t *testing.T) {
	s := st.New(t)
	planned := s.Push("app", "", st.Image("planned"))
	overwritten := s.Push("app", "latest", st.Image("overwritten"))
	s.Age(old)
	_, listing, err := Collect(t.Context(), s.Root, withDefaults(Options{Request: Request{DryRun: true, ListManifests: true}}), nil)
	require.NoError(t, err)
	listed := slices.Collect(listing)
	require.Len(t, listed, 1)
	require.Equal(t, planned.Digest, listed[0].Digest)

	s.Push("app", "latest", st.Image("newer"))
	require.NoError(t, s.PutBlob("app", st.Layer("of a push that is not finished")))
	report := collectLater(s, day, Options{Approved: &[]string{listed[0].Key()}, PlannedAt: time.Now()})

	require.Equal(t, st.Size(planned), report.Removed.Bytes)
	s.Pulls("app", "", overwritten)
}

// The signature of a deleted image is plain garbage, which no rule for untagged images looks at.
func TestRegistryApprovedPlanSparesTheSignatureOfAnImageThatWasDeletedLater(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "", st.Image("deleted"))
	signature := s.Push("app", "", st.Image("signature").About(image))
	s.Remove(st.RevisionDir("app", image.Digest) + "/link")
	s.Age(old)

	collect(s, Options{Approved: &[]string{}, PlannedAt: time.Now()})

	s.Pulls("app", "", signature)
	collect(s, Options{})
	s.Lacks("app", signature.Digest)
}

func TestRegistryApprovedPurgeSparesLaterCollections(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	planned := time.Now()
	collect(s, withWindow(keepLast(1)))

	collect(s, Options{Request: Request{PurgeUndo: true}, Approved: &[]string{}, PlannedAt: planned})

	undo(s)
	s.Pulls("app", "v1", images["v1"])
}
