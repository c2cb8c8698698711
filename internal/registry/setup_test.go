package registry

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/filesystem"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

const (
	day = 24 * time.Hour
	// old is well past the minimum age of collect.
	old = 10 * day
)

func withDefaults(opts Options) Options {
	opts.Offline, opts.MinAge, opts.Confirmed = true, new(api.Duration(time.Hour)), true
	return opts
}

// collect runs a confirmed collection with a minimum age of an hour. First it checks that a dry run changes nothing and predicts
// the same result.
func collect(s *storetest.Store, opts Options) api.RegistryGCReport {
	s.T.Helper()
	opts = withDefaults(opts)
	dry := opts
	dry.DryRun = true
	files, bytes := s.Snapshot(""), s.DataBytes()
	plan, planned, err := Collect(s.T.Context(), s.Root, dry, nil)
	require.NoError(s.T, err)
	require.Equal(s.T, files, s.Snapshot(""), "the dry run changed the store")

	report, expired, err := collectBoth(s, 0, opts)
	require.NoError(s.T, err)
	require.Equal(s.T, plan.Removed, report.Removed, "the dry run foretold otherwise")
	require.Equal(s.T, slices.Collect(planned), expired)
	require.Equal(s.T, bytes-s.DataBytes(), report.Removed.Bytes, "the report's bytes are not those freed")
	require.NotNil(s.T, report.Warnings)
	return report
}

// rig is a filesystem store whose clock can run ahead, and whose removals a test can intercept.
type rig struct {
	*filesystem.Store
	ahead time.Duration
}

func newRig(root string) *rig { return &rig{Store: filesystem.New(root)} }

func (r *rig) Scan(ctx context.Context, observer graph.Observer) (*graph.Graph, error) {
	g, err := r.Store.Scan(ctx, observer)
	if err == nil {
		g.Started = g.Started.Add(r.ahead)
	}
	return g, err
}

// collectOld makes everything in the store old, and then calls collect.
func collectOld(s *storetest.Store, opts Options) api.RegistryGCReport {
	s.T.Helper()
	s.Age(old)
	return collect(s, opts)
}

func keepLast(n int) Options {
	return Options{Request: Request{Retention: []api.Retention{{KeepLast: n}}}}
}

// pushDaily pushes one image for each tag, a day apart, and the last of them two days ago.
func pushDaily(s *storetest.Store, repo string, tags ...string) map[string]storetest.Content {
	s.T.Helper()
	images := map[string]storetest.Content{}
	for i, tag := range tags {
		images[tag] = s.Push(repo, tag, storetest.Image(repo+":"+tag))
		for _, c := range images[tag].All() {
			s.AgeTree(storetest.BlobDir(c.Digest), old)
		}
		for _, blob := range images[tag].Blobs {
			s.AgeTree(storetest.LayerDir(repo, blob.Digest), old)
		}
		s.AgeTree(storetest.RevisionDir(repo, images[tag].Digest), old)
		s.AgeTree(storetest.TagDir(repo, tag), time.Duration(len(tags)-i+1)*day)
	}
	return images
}

func tagsOf(s *storetest.Store, repo string) (tags []string) {
	s.T.Helper()
	entries, _ := os.ReadDir(s.Path(storetest.TagDir(repo, ""))) // no directory, no tags
	for _, entry := range entries {
		tags = append(tags, entry.Name())
	}
	return tags
}

func warned(t *testing.T, warnings []api.Warning, path string) {
	t.Helper()
	require.True(t, slices.ContainsFunc(warnings, func(w api.Warning) bool { return strings.HasPrefix(w.Path, path) }),
		"no warning names %s: %v", path, warnings)
}

func keptFor(report api.RegistryGCReport, reason api.KeepReason) api.Kept {
	for _, kept := range report.Kept {
		if kept.Reason == reason {
			return kept
		}
	}
	return api.Kept{}
}
