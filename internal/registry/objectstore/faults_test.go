package objectstore_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestListingThatFailsStopsTheRunBeforeItDeletes(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]st.Fault{
		"an error":      func(w http.ResponseWriter, _ *st.Request) { st.Fail(w, http.StatusForbidden, "AccessDenied") },
		"an empty body": func(http.ResponseWriter, *st.Request) {},
		"half a body": func(w http.ResponseWriter, r *st.Request) {
			answer := r.Answer()
			st.Relay(w, answer, answer.Body.Bytes()[:answer.Body.Len()/2])
		},
		"no next page": func(w http.ResponseWriter, _ *st.Request) {
			fmt.Fprint(w, "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>")
		},
		"an error on the second page": func(w http.ResponseWriter, r *st.Request) {
			if r.URL.Query().Has("continuation-token") {
				st.Fail(w, http.StatusBadRequest, "InvalidArgument")
				return
			}
			fmt.Fprint(w, "<ListBucketResult><IsTruncated>true</IsTruncated>",
				"<NextContinuationToken>x</NextContinuationToken></ListBucketResult>")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, _, _ := withGarbage(t)
			names, collector := b.Names("docker"), b.Proxy()
			for _, prefix := range []string{st.Repositories + "/app/_", claims} {
				collector.Inject(func(w http.ResponseWriter, r *st.Request) {
					if r.Is("list", prefix) {
						fault(w, r)
					} else {
						r.Pass(w)
					}
				})

				_, err := tryCollect(t, collector.Root, registry.Options{})

				require.Equal(t, api.CauseRefused, api.CauseOf(err))
				require.ErrorContains(t, err, "cannot list s3://images/registry/"+prefix)
				require.Equal(t, names, b.Names("docker"))
			}
		})
	}
}

func TestManifestThatCannotBeFetchedStopsTheRun(t *testing.T) {
	t.Parallel()
	b, _, live := withGarbage(t)
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Is("get", st.BlobDir(live.Digest)) {
			st.Fail(w, http.StatusForbidden, "AccessDenied")
		} else {
			r.Pass(w)
		}
	})

	_, err := tryCollect(t, collector.Root, registry.Options{})

	require.ErrorContains(t, err, st.BlobDir(live.Digest))
}

var listedObject = regexp.MustCompile(`<Contents>.*?</Contents>`)

func TestRecursiveListingThatOmitsKeysHarmsNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		b, garbage, live := withGarbage(t)
		images := map[string]st.Content{"v1": live, "multi": st.Index(st.Image("amd64")), "sha512": bySHA512(b, "app", "layer")}
		b.Push("app", "multi", images["multi"])
		require.NoError(t, b.PutManifest("app", "sha512", images["sha512"]))
		sbom := b.Push("app", "", st.Image("sbom").About(live))
		b.Age(old)
		var mu sync.Mutex
		random, collector := rand.New(rand.NewPCG(seed, 0)), b.Proxy()
		collector.Inject(func(w http.ResponseWriter, r *st.Request) {
			if r.Call != "list" || r.URL.Query().Has("delimiter") {
				r.Pass(w)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			answer := r.Answer()
			st.Relay(w, answer, listedObject.ReplaceAllFunc(answer.Body.Bytes(), func(entry []byte) []byte {
				// The first seed omits everything from the repository, and nothing from the blobs.
				if seed == 0 && r.Is("list", st.Repositories) || seed > 0 && random.IntN(2) == 0 {
					return nil
				}
				return entry
			}))
		})

		report := collect(t, collector.Root, registry.Options{Request: registry.Request{AllowMostlyUntagged: true}})

		require.Empty(t, report.Warnings)
		require.EqualValues(t, 1, report.Removed.Manifests)
		for tag, image := range images {
			b.Pulls("app", tag, image)
		}
		b.Pulls("app", "", sbom)
		collect(t, b.Root, registry.Options{})
		b.Freed(garbage)
	}
}

func TestThrottledRunFinishesAndCountsItsRetries(t *testing.T) {
	t.Parallel()
	b, garbage, live := withGarbage(t)
	var seen sync.Map
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if _, again := seen.LoadOrStore(r.Header.Get("Amz-Sdk-Invocation-Id"), true); again {
			r.Pass(w)
		} else {
			st.Fail(w, http.StatusServiceUnavailable, "SlowDown")
		}
	})

	report := collect(t, collector.Root, registry.Options{})

	b.Freed(garbage)
	b.Pulls("app", "v1", live)
	require.Empty(t, b.Names(notices), "SlowDown is a clear answer")
	require.Equal(t, collector.Requests.Load(), report.Requests.Total())
}

func TestKeyThatIsNotDeletedKeepsAllThatItNeeds(t *testing.T) {
	t.Parallel()
	for _, code := range []string{"AccessDenied", ""} {
		b, stuck, _ := withGarbage(t)
		garbage := b.Push("app", "", st.Image("other garbage"))
		b.Age(old)
		key := "<Key>" + b.Key(st.RevisionDir("app", stuck.Digest)) + "/link</Key>"
		collector := b.Proxy()
		collector.Inject(func(w http.ResponseWriter, r *st.Request) {
			if !deletes(key)(r) {
				r.Pass(w)
				return
			}
			r.Content = bytes.Replace(r.Content, []byte("<Object>"+key+"</Object>"), nil, 1)
			answer, failure := r.Answer(), ""
			if code != "" {
				failure = "<Error>" + key + "<Code>" + code + "</Code></Error>"
			}
			st.Relay(w, answer, bytes.Replace(answer.Body.Bytes(), []byte("</DeleteResult>"), []byte(failure+"</DeleteResult>"), 1))
		})

		report, err := tryCollect(t, collector.Root, registry.Options{})

		require.Equal(t, api.CauseFailed, api.CauseOf(err))
		require.Equal(t, st.Size(garbage), report.Removed.Bytes)
		b.Pulls("app", "", stuck)
		require.Equal(t, code == "", len(b.Names(notices)) == 1, "only a key without an answer may still be deleted")
	}
}

// Each run loses the bucket after one more of its deleted keys, as a killed collector would.
func TestEveryListedTagPullsWhereverARunStops(t *testing.T) {
	t.Parallel()
	for allowed, finished := 0, false; !finished; allowed++ {
		b := st.NewBucket(t)
		images := map[string]st.Content{"expired": st.Index(st.Image("child")), "newest": st.Image("newest")}
		require.NoError(t, st.Push(b.At(ago(2*old)), "app", "expired", images["expired"]))
		require.NoError(t, st.Push(b.At(ago(old)), "app", "newest", images["newest"]))
		signature := images["expired"].FollowerTag(".sig")
		images[signature] = st.Image("signature")
		require.NoError(t, st.Push(b.At(ago(old)), "app", signature, images[signature]))
		collector := b.Proxy()
		var deleted atomic.Int64
		collector.Inject(func(w http.ResponseWriter, r *st.Request) {
			if r.Call != "delete-many" {
				r.Pass(w)
				return
			}
			// A bucket deletes a request's keys in any order, so the last ones are tried first.
			keys := regexp.MustCompile(`<Key>registry/(.*?)</Key>`).FindAllSubmatch(r.Content, -1)
			for i := len(keys) - 1; i >= 0; i-- {
				if deleted.Add(1) > int64(allowed) {
					st.Fail(w, http.StatusForbidden, "AccessDenied")
					return
				}
				b.Remove(string(keys[i][1]))
			}
			r.Pass(w)
		})

		_, err := tryCollect(t, collector.Root, keepLast(1))

		finished = err == nil
		for _, tag := range tagsOf(b) {
			b.Pulls("app", tag, images[tag])
		}
		b.AgeTree(".drydock/removed", old)
		collect(t, b.Root, keepLast(1))
		require.Equal(t, []string{"newest"}, tagsOf(b), "after %d keys", allowed)
		b.Freed(images["expired"], images[signature])
		require.Empty(t, b.Names(".drydock/removed"))
	}
}

func tagsOf(b *st.Bucket) (tags []string) {
	dir := st.TagDir("app", "")
	for _, name := range b.Names(strings.TrimSuffix(dir, "/")) {
		if tag, _, _ := strings.Cut(strings.TrimPrefix(name, dir), "/"); len(tags) == 0 || tags[len(tags)-1] != tag {
			tags = append(tags, tag)
		}
	}
	return tags
}

func TestClaimsThatCannotBeListedStopTheDeletes(t *testing.T) {
	t.Parallel()
	b, garbage, _ := withGarbage(t)
	var announced atomic.Bool
	collector := b.Proxy()
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Is("put", notices) {
			announced.Store(true)
		}
		if announced.Load() && r.Is("list", claims) {
			st.Fail(w, http.StatusForbidden, "AccessDenied")
		} else {
			r.Pass(w)
		}
	})

	_, err := tryCollect(t, collector.Root, registry.Options{})

	assert.Equal(t, api.CauseFailed, api.CauseOf(err))
	b.Pulls("app", "", garbage)
	require.Empty(t, b.Names(notices))
}

func TestCheckFailsIfTheBucketStopsAnswering(t *testing.T) {
	t.Parallel()
	b, _, _ := withGarbage(t)
	var down atomic.Bool
	checker := b.Proxy()
	checker.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Call == "get" {
			down.Store(true)
		}
		if down.Load() {
			st.Fail(w, http.StatusForbidden, "AccessDenied")
		} else {
			r.Pass(w)
		}
	})

	_, err := registry.Check(t.Context(), checker.Root, false, nil)

	require.ErrorContains(t, err, "cannot check app:v1")
}
