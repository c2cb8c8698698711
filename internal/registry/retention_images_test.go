package registry

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/stamp"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// pushAgo pushes an image under some tags, a second apart. Unlike pushDaily, it gives the manifest the same time.
func pushAgo(s *st.Store, age time.Duration, repo string, image st.Content, tags ...string) st.Content {
	s.T.Helper()
	for _, tag := range tags {
		s.Push(repo, tag, image)
	}
	for _, c := range image.All() {
		s.AgeTree(st.BlobDir(c.Digest), age)
		if c.Blobs == nil && c.Children == nil {
			s.AgeTree(st.LayerDir(repo, c.Digest), age)
		} else {
			s.AgeTree(st.RevisionDir(repo, c.Digest), age+time.Second)
		}
	}
	for i, tag := range tags {
		s.AgeTree(st.TagDir(repo, tag), age-time.Duration(i)*time.Second)
	}
	return image
}

// stampAgo dates the last request for a tag or manifest, as the gate would have then.
func stampAgo(s *st.Store, age time.Duration, dir string) {
	s.T.Helper()
	then := time.Now().Add(-age)
	require.NoError(s.T, os.Chtimes(s.Path(dir), then, then))
}

// pullAgo pulls an image by its digest. If the store has a gate, only what the gate stamps is dated back.
func pullAgo(s *st.Store, age time.Duration, repo string, image st.Content) {
	s.T.Helper()
	s.Pulls(repo, "", image)
	dir := st.RevisionDir(repo, image.Digest)
	if _, gated := s.Backend.(st.Client); gated {
		info, err := os.Stat(s.Path(dir))
		require.NoError(s.T, err)
		require.WithinDuration(s.T, time.Now(), info.ModTime(), time.Hour, "the gate records a pull")
	}
	stampAgo(s, age, dir)
	if _, err := os.Stat(s.Path(stamp.Dir)); err == nil {
		s.AgeTree(stamp.Dir, age)
	}
}

func withRules(rules ...api.Retention) Options { return Options{Request: Request{Retention: rules}} }

// pushWeekly pushes v1 to v12, and the last of them a week ago.
func pushWeekly(s *st.Store) (images []st.Content) {
	for i := 1; i <= 12; i++ {
		images = append(images, pushAgo(s, time.Duration(13-i)*7*day, "app", st.Image(fmt.Sprintf("%02d", i)), fmt.Sprint("v", i)))
	}
	return images
}

// scanTags reads every tag once, in the order of their names.
func scanTags(s *st.Store, ago time.Duration) {
	for i, tag := range tagsOf(s, "app") {
		stampAgo(s, ago-time.Duration(i)*10*time.Minute, st.TagDir("app", tag))
	}
}

func TestRegistryPullByDigestIsAUseOfEveryTag(t *testing.T) {
	for name, rule := range map[string]api.Retention{"olderThan": {OlderThan: days(30)}, "keepLast": {KeepLast: 2}} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				pinned := pushAgo(s, 90*day, "app", st.Image("pinned"), "v1", "v1.0")
				platform := st.Image("arm64")
				pushAgo(s, 80*day, "app", st.Index(st.Image("amd64"), platform), "v2")
				pushAgo(s, 70*day, "app", st.Image("unused"), "v3")
				pushAgo(s, 60*day, "app", st.Image("v4"), "v4")
				pushAgo(s, 50*day, "app", st.Image("v5"), "v5")
				pullAgo(s, 2*day, "app", pinned)
				pullAgo(s, 3*day, "app", platform)
				hadGate(s, 100*day, 0)

				collect(s, withRules(rule))

				require.Subset(t, tagsOf(s, "app"), []string{"v1", "v1.0", "v2", "v5"})
				s.Lacks("app", "v3")
			})
		})
	}
}

func TestPullOfOneIndexIsNoUseOfOthersThatShareAChild(t *testing.T) {
	s := st.New(t)
	shared := st.Image("unchanged platform")
	pushAgo(s, 90*day, "app", st.Index(shared, st.Image("1")), "v1")
	newer := pushAgo(s, 80*day, "app", st.Index(shared, st.Image("2")), "v2")
	pullAgo(s, 2*day, "app", newer)
	pullAgo(s, 2*day-time.Second, "app", shared)
	hadGate(s, 100*day, 0)

	collect(s, withRules(api.Retention{OlderThan: days(30)}))

	require.Equal(t, []string{"v2"}, tagsOf(s, "app"))
}

func TestPullByDigestDuringACollectionSavesTheTag(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")

	collectAround(s, keepLast(1), func() { stampAgo(s, 0, st.RevisionDir("app", images["v1"].Digest)) })

	s.Pulls("app", "v1", images["v1"])
}

func TestScannerCannotDisplaceTheNewestPushes(t *testing.T) {
	s := st.New(t)
	pushWeekly(s)
	scanTags(s, 2*day)

	collect(s, keepLast(3))

	require.ElementsMatch(t, []string{"v7", "v8", "v9", "v10", "v11", "v12"}, tagsOf(s, "app"))
}

func TestScannerDoesNotDecideWhatFreeExpires(t *testing.T) {
	s := st.New(t)
	one := st.Size(pushWeekly(s)[0])
	scanTags(s, 4*day)
	stampAgo(s, 2*day, st.TagDir("app", "v2"))

	_, gone := fullVolume(s).free(3*one, Options{})

	require.Equal(t, []string{"app:v1", "app:v3", "app:v4"}, gone)
}

func TestOlderPushExpiresFirstAmongTagsUsedWithinADay(t *testing.T) {
	var candidates []candidate
	for i := range int64(400) { // The two primes scatter the uses over ten days.
		candidates = append(candidates, candidate{pushed: i, used: int64(100*day) + i*7919%241*int64(time.Hour) + i})
	}

	sortForExpiry(candidates)

	for i, first := range candidates {
		overtaken := func(c candidate) bool {
			return c.pushed < first.pushed && time.Duration(c.used-first.used).Abs() <= day
		}
		require.False(t, slices.ContainsFunc(candidates[i:], overtaken))
	}
}

func TestRegistryKeepLastCountsImages(t *testing.T) {
	tagsOfBuild := func(i int) []string {
		return []string{fmt.Sprint("v", i), fmt.Sprint("sha-", i), fmt.Sprint("main-", i), "latest"}
	}
	for name, test := range map[string]struct {
		rule api.Retention
		gone []string
	}{
		"every tag":       {api.Retention{KeepLast: 3}, []string{"v1", "sha-1", "main-1"}},
		"some tags":       {api.Retention{KeepLast: 2, Tags: []string{"v.", "sha-."}}, []string{"v1", "sha-1", "v2", "sha-2"}},
		"the newest push": {api.Retention{OlderThan: days(1)}, slices.Concat(tagsOfBuild(1)[:3], tagsOfBuild(2)[:3], tagsOfBuild(3)[:3])},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, s *st.Store) {
				for i := 1; i <= 4; i++ {
					s.Push("app", "latest", st.Image(fmt.Sprint(i))) // The gate stamps the image that loses this tag.
				}
				s.Age(old)
				for i := 1; i <= 4; i++ {
					pushAgo(s, time.Duration(9-i)*day, "app", st.Image(fmt.Sprint(i)), tagsOfBuild(i)...)
				}
				for i := 1; i <= 3; i++ {
					s.AgeTree(st.RevisionDir("app", st.Image(fmt.Sprint(i)).Digest), time.Duration(9-i)*day)
				}
				hadGate(s, 100*day, 0)
				all := tagsOf(s, "app")

				collect(s, withRules(test.rule))

				require.ElementsMatch(t, all, append(tagsOf(s, "app"), test.gone...))
			})
		})
	}
}

func TestDamagedTagTakesNoPlace(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1", "v2", "v3", "damaged")
	s.Write(st.TagDir("app", "damaged")+"/current/link", "")

	collect(s, keepLast(2))

	require.Equal(t, []string{"damaged", "v2", "v3"}, tagsOf(s, "app"))
}
