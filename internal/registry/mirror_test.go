package registry

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// The functions in this file make one suite of the tests serve both kinds of storage. Each copies the test's store to a
// bucket, does the same to both, and requires the same answer and the same files afterwards.

// sample matches a few tests that together use every kind of request.
var sample = regexp.MustCompile(`^TestRegistry(Overwritten|EmptyRepository|SignatureTagsOutlive|UndoPutsBack|LayerUploaded|ForeignFile)`)

// mirror returns nil if the store is not to be compared, or cannot exist in a bucket.
func mirror(s *st.Store) *st.Bucket {
	s.T.Helper()
	create := st.NewBucket
	switch test := s.T.Name(); {
	case inSeaweedFS(test):
		create = st.SeaweedBucket
	case strings.HasSuffix(test, st.Registry2), raceDetector && !sample.MatchString(test):
		return nil // This saves time. The run with the tag e2e has no race detector, and compares each store once.
	}
	b, unlike := s.CopyToBucket(func() *st.Bucket { return create(s.T) })
	if b == nil {
		s.T.Logf("this store cannot exist in a bucket: %s", unlike)
	} else if b.Memory != nil && len(s.T.Name())%2 == 0 {
		b.Memory.Identify("MinIO") // Half of the tests take each way of listing a bucket.
	}
	return b
}

// skewed is a store whose clock runs ahead.
type skewed struct {
	store.Store
	ahead time.Duration
}

func (s skewed) Scan(ctx context.Context, observer graph.Observer) (*graph.Graph, error) {
	g, err := s.Store.Scan(ctx, observer)
	if err == nil {
		g.Started = g.Started.Add(s.ahead)
	}
	return g, err
}

// collectBoth is Collect, at a time that is ahead of now.
func collectBoth(s *st.Store, ahead time.Duration, opts Options) (api.RegistryGCReport, []api.ExpiredTag, error) {
	s.T.Helper()
	var b *st.Bucket
	if opts.Free == "" { // A bucket has no free space to aim at.
		b = mirror(s)
	}
	report, listing, err := collectFrom(s.T.Context(), skewed{stores.At(s.Root), ahead}, opts, nil)
	expired := slices.Collect(listing)
	if b == nil {
		return report, expired, err
	}
	theirs, theirExpired, theirErr := collectFrom(s.T.Context(), skewed{stores.At(b.Root), ahead}, opts, nil)
	require.Equal(s.T, api.CauseOf(err), api.CauseOf(theirErr), "on a filesystem: %v; in a bucket: %v", err, theirErr)
	require.Positive(s.T, theirs.Requests.Total())
	theirs.Requests = api.BucketRequests{}
	if report.Undo != nil && theirs.Undo != nil {
		require.WithinDuration(s.T, report.Undo.Until, theirs.Undo.Until, time.Minute)
		theirs.Undo.Until = report.Undo.Until
	}
	require.Equal(s.T, report, theirs, "the bucket's report differs")
	require.Equal(s.T, expired, slices.Collect(theirExpired))
	requireSameFiles(s, b)
	return report, expired, err
}

// undoBoth is Undo.
func undoBoth(s *st.Store, opts UndoOptions) (api.RegistryUndoReport, error) {
	s.T.Helper()
	var emptied int64
	b := mirror(s)
	if b != nil {
		emptied = emptiedRepositories(s)
	}
	report, err := Undo(s.T.Context(), s.Root, opts, nil)
	if b == nil {
		return report, err
	}
	theirs, theirErr := Undo(s.T.Context(), b.Root, opts, nil)
	require.Equal(s.T, api.CauseOf(err), api.CauseOf(theirErr), "on a filesystem: %v; in a bucket: %v", err, theirErr)
	theirs.Requests = api.BucketRequests{}
	if more := theirs.Restored.Repositories - report.Restored.Repositories; 0 < more && more <= emptied {
		theirs.Restored.Repositories -= more
	}
	require.Equal(s.T, report, theirs, "the bucket's report differs")
	requireSameFiles(s, b)
	return report, err
}

// emptiedRepositories counts the repositories that a killed collection left with directories but no manifest. A bucket
// has no directories, so there such a repository is already gone, and an undo counts it as put back.
func emptiedRepositories(s *st.Store) (count int64) {
	s.T.Helper()
	files := s.Files("")
	for dir := range s.Snapshot("") {
		below := func(file string) bool { return strings.HasPrefix(file, dir+"/") }
		if strings.HasSuffix(dir, "/_manifests") && !slices.ContainsFunc(files, below) {
			count++
		}
	}
	return count
}

// usageBoth is Usage.
func usageBoth(s *st.Store, opts UsageOptions) (api.RegistryUsageReport, error) {
	s.T.Helper()
	report, err := Usage(s.T.Context(), s.Root, opts, nil)
	if b := mirror(s); b != nil {
		theirs, theirErr := Usage(s.T.Context(), b.Root, opts, nil)
		require.Equal(s.T, api.CauseOf(err), api.CauseOf(theirErr), "on a filesystem: %v; in a bucket: %v", err, theirErr)
		require.Nil(s.T, theirs.Volume)
		theirs.Requests, theirs.Volume = api.BucketRequests{}, report.Volume
		require.Equal(s.T, report, theirs, "the bucket's report differs")
	}
	return report, err
}

// checkBoth is Check.
func checkBoth(s *st.Store, deep bool) (api.RegistryCheckReport, error) {
	s.T.Helper()
	report, err := Check(s.T.Context(), s.Root, deep, nil)
	if b := mirror(s); b != nil {
		theirs, theirErr := Check(s.T.Context(), b.Root, deep, nil)
		require.Equal(s.T, api.CauseOf(err), api.CauseOf(theirErr), "on a filesystem: %v; in a bucket: %v", err, theirErr)
		theirs.Requests = api.BucketRequests{}
		require.Equal(s.T, report, theirs, "the bucket's report differs")
	}
	return report, err
}

func requireSameFiles(s *st.Store, b *st.Bucket) {
	s.T.Helper()
	var files []string
	for _, name := range s.Files("") {
		if strings.HasPrefix(name, "docker/") {
			files = append(files, name)
		}
	}
	require.ElementsMatch(s.T, files, b.Names("docker"), "the bucket is left with other files")
}
