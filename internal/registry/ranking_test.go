package registry

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const builds = 12

func buildTag(i int) string { return fmt.Sprint("build-", i) }

func buildDate(i int) time.Time { return time.Date(2024, time.March, i, 12, 0, 0, 0, time.UTC) }

func datedBuild(i int) st.Content { return st.Built(buildTag(i), buildDate(i)) }

// copyOf pushes the builds in order, and then copies the store as "cp -r" does.
func copyOf(s *st.Store, image func(i int) st.Content) *st.Store {
	for i := 1; i <= builds; i++ {
		s.Push("app", buildTag(i), image(i))
	}
	copied := st.New(s.T)
	require.NoError(s.T, os.CopyFS(copied.Root, os.DirFS(s.Root)))
	return copied
}

func TestRegistryCopiedStoreIsRankedByItsImagesDates(t *testing.T) {
	for name, image := range map[string]func(i int) st.Content{
		"images":  datedBuild,
		"indexes": func(i int) st.Content { return st.Index(datedBuild(i), st.Image(fmt.Sprint("attestation ", i))) },
		"artifacts": func(i int) st.Content {
			return st.Image(buildTag(i)).With("annotations", map[string]time.Time{"org.opencontainers.image.created": buildDate(i)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				s = copyOf(s, image)

				report := collectLater(s, 2*day, keepLast(3))

				require.Equal(t, []string{"build-10", "build-11", "build-12"}, tagsOf(s, "app"))
				require.Contains(t, report.Warnings[report.LeadingWarnings-1].Message, "by their images' own dates")
			})
		})
	}
}

func TestCopiedStoreWithoutUsableDatesLosesNoTag(t *testing.T) {
	except := func(odd time.Time) func(i int) st.Content {
		return func(i int) st.Content {
			if i == builds {
				return st.Built(buildTag(i), odd)
			}
			return datedBuild(i)
		}
	}
	for name, image := range map[string]func(i int) st.Content{
		"no dates":           func(i int) st.Content { return st.Image(buildTag(i)) },
		"one date for all":   func(i int) st.Content { return st.Built(buildTag(i), buildDate(1)) },
		"two share a date":   except(buildDate(1)),
		"one is from 1980":   except(time.Date(1980, time.January, 1, 0, 0, 1, 0, time.UTC)),
		"one is yet to come": except(time.Now().Add(100 * day)),
	} {
		t.Run(name, func(t *testing.T) {
			s := copyOf(st.New(t), image)
			for _, rule := range []api.Retention{{KeepLast: 3}, {OlderThan: api.Duration(day)}} {
				report := collectLater(s, 2*day, Options{Request: Request{Retention: []api.Retention{rule}}})

				require.Len(t, tagsOf(s, "app"), builds)
				require.Contains(t, report.Warnings[report.LeadingWarnings-1].Message, "in app, tags were written together")
			}
		})
	}
}

func TestCopiedTagsExpireOnceNewerOnesHaveThePlaces(t *testing.T) {
	s := copyOf(st.New(t), func(i int) st.Content { return st.Image(buildTag(i)) })
	s.Age(old)
	pushDaily(s, "app", "new-1", "new-2")
	require.Zero(t, collect(s, keepLast(3)).Removed.Tags, "any of the copied tags could have the third place")

	pulled := time.Now().Add(-5 * time.Hour)
	require.NoError(t, os.Chtimes(s.Path(st.TagDir("app", "build-4")), pulled, pulled))
	require.Zero(t, collect(s, keepLast(3)).Removed.Tags, "any of them could still be the third newest push")

	pushDaily(s, "app", "new-1", "new-2", "new-3")
	collect(s, keepLast(3))

	require.Equal(t, []string{"build-4", "new-1", "new-2", "new-3"}, tagsOf(s, "app"))
}

func TestCopyThatKeptOnlyTheTimesOfFilesIsRankedByPushes(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v8", "v9", "v10", "v11")
	hadGate(s, 100*day, 0)
	copied := time.Now().Add(-5 * time.Hour)
	for i, tag := range []string{"v11", "v10", "v9", "v8"} {
		stampAgo(s, 5*time.Hour-time.Duration(i)*time.Second, st.RevisionDir("app", st.Image("app:"+tag).Digest))
	}
	for _, tag := range tagsOf(s, "app") {
		copied = copied.Add(time.Millisecond)
		require.NoError(t, os.Chtimes(s.Path(st.TagDir("app", tag)), copied, copied))
		require.NoError(t, os.Chtimes(s.Path(st.TagDir("app", tag)+"/current"), copied, copied))
	}

	report := collect(s, keepLast(2))

	require.Equal(t, []string{"v10", "v11"}, tagsOf(s, "app"))
	require.Equal(t, 1, report.LeadingWarnings)
	require.WithinDuration(t, copied, report.PullsKnownSince, time.Second)
}

// pushInTurn pushes builds one after another, as a busy pipeline or a mirroring tool does.
func pushInTurn(s *st.Store, gap time.Duration, order []int, image func(i int) st.Content) {
	for turn, i := range order {
		c := s.Push("app", buildTag(i), image(i))
		age := old - time.Duration(turn)*gap
		s.AgeTree(st.RevisionDir("app", c.Digest), age)
		s.AgeTree(st.TagDir("app", buildTag(i)), age)
	}
}

func TestQuickPushesAreRankedByTheirTimes(t *testing.T) {
	for _, image := range []func(i int) st.Content{datedBuild, func(i int) st.Content { return st.Built(buildTag(i), buildDate(1)) }} {
		s := st.New(t)
		pushInTurn(s, time.Second, []int{1, 2, 3, 4, 5}, image)

		report := collect(s, keepLast(2))

		require.Equal(t, []string{"build-4", "build-5"}, tagsOf(s, "app"))
		require.Len(t, report.Warnings, 1, "only that no gate saw the pulls")
	}
}

func TestMirroredTagsKeepTheLatestPushesAndTheLatestBuilds(t *testing.T) {
	for _, gap := range []time.Duration{time.Second, 10 * time.Minute} {
		s := st.New(t)
		pushInTurn(s, gap, []int{1, 10, 11, 12, 2, 3, 4, 5, 6, 7, 8, 9}, datedBuild)

		collect(s, keepLast(2))

		require.Equal(t, []string{"build-11", "build-12", "build-8", "build-9"}, tagsOf(s, "app"), gap)
	}
}
