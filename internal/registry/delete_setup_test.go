package registry

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// deleting returns the options of an offline deletion with a minimum age of an hour.
func deleting(refs ...string) DeleteOptions {
	settings := withDefaults(Options{Operation: "deletion"})
	return DeleteOptions{Request: api.RegistryDeleteRequest{Refs: refs}, Settings: settings}
}

func erasing(refs ...string) DeleteOptions {
	opts := deleting(refs...)
	opts.Request.Now = true
	return opts
}

// deleteWaiting is Delete on a clock that jumps over each wait. It calls waiting, if set, in place of the wait.
func deleteWaiting(
	ctx context.Context, s store.Store, opts DeleteOptions, waiting func(time.Duration),
) (api.RegistryDeleteReport, error) {
	clock := &skewed{Store: s}
	jump := func(ctx context.Context, wait time.Duration) error {
		clock.ahead += wait
		if waiting != nil {
			waiting(wait)
		}
		return ctx.Err()
	}
	return (&deletion{DeleteOptions: opts, observer: &observer{}, store: clock, sleep: jump}).perform(ctx)
}

// deleteBoth does the same to the store and to a copy of it in a bucket, and requires the same outcome.
func deleteBoth(s *st.Store, opts DeleteOptions) (api.RegistryDeleteReport, error) {
	s.T.Helper()
	b := mirror(s)
	report, err := deleteWaiting(s.T.Context(), stores.At(s.Root), opts, nil)
	if b == nil {
		return report, err
	}
	theirs, theirErr := deleteWaiting(s.T.Context(), stores.At(b.Root), opts, nil)
	require.Equal(s.T, api.CauseOf(err), api.CauseOf(theirErr), "on a filesystem: %v; in a bucket: %v", err, theirErr)
	require.Equal(s.T, report.Removed, theirs.Removed)
	require.Equal(s.T, refsOf(report), refsOf(theirs))
	require.Equal(s.T, report.SharedLayers, theirs.SharedLayers)
	require.Equal(s.T, report.Quarantined, theirs.Quarantined)
	requireSameFiles(s, b)
	return report, err
}

// planDeletion makes a dry run, checks that it changes nothing, and returns the options that carry it out.
func planDeletion(s *st.Store, opts DeleteOptions) (api.RegistryDeleteReport, DeleteOptions) {
	s.T.Helper()
	dry, files := opts, s.Snapshot("")
	dry.Request.DryRun = true
	plan, err := Delete(s.T.Context(), s.Root, dry, nil)
	require.NoError(s.T, err)
	require.Equal(s.T, files, s.Snapshot(""), "the dry run changed the store")
	keys := []string{}
	for _, image := range plan.Images {
		keys = append(keys, image.Key())
	}
	opts.Settings.Approved, opts.Settings.PlannedAt = &keys, plan.PlannedAt
	return plan, opts
}

// mustDelete plans a deletion and carries it out, and requires that the plan foretold the result.
func mustDelete(s *st.Store, opts DeleteOptions) api.RegistryDeleteReport {
	s.T.Helper()
	plan, opts := planDeletion(s, opts)
	before := s.DataBytes()
	report, err := deleteBoth(s, opts)
	require.NoError(s.T, err)
	require.Equal(s.T, plan.Removed, report.Removed, "the dry run foretold otherwise")
	require.ElementsMatch(s.T, refsOf(plan), refsOf(report))
	require.Equal(s.T, before-s.DataBytes(), report.Removed.Bytes, "the report's bytes are not those erased")
	return report
}

// refusesToDelete requires a refusal that has this text, and changes nothing of the registry's.
func refusesToDelete(s *st.Store, opts DeleteOptions, text string) api.RegistryDeleteReport {
	s.T.Helper()
	files := s.Snapshot("docker")
	report, err := deleteBoth(s, opts)
	require.Equal(s.T, api.CauseRefused, api.CauseOf(err), "%v", err)
	require.ErrorContains(s.T, err, text)
	require.Equal(s.T, files, s.Snapshot("docker"))
	return report
}

func refsOf(report api.RegistryDeleteReport) (refs []string) {
	for _, image := range report.Images {
		refs = append(refs, api.SetAsideImage{Repository: image.Repository, Tag: image.Tag, Digest: image.Digest}.Ref())
	}
	return refs
}

func noticesOf(report api.RegistryDeleteReport, kind api.NoticeKind) (refs []string) {
	for _, notice := range report.Notices {
		if notice.Kind == kind {
			refs = append(refs, notice.Ref)
		}
	}
	return refs
}
