package registry

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/quarantine"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

var offlineRepair = RepairOptions{Offline: true}

func fileIn(t *testing.T, root, name string) string {
	t.Helper()
	s := stores.At(root)
	defer s.Close()
	require.NoError(t, s.Open(t.Context()))
	content, err := s.ReadFile(t.Context(), name, 1<<20)
	require.NoError(t, err)
	return string(content)
}

// atPhase returns a function for progress that calls do when a phase begins.
func atPhase(phase string, do func()) func(api.Progress) {
	once := sync.OnceFunc(do)
	return func(p api.Progress) {
		if p.Phase == phase {
			once()
		}
	}
}

func TestRepairHealsEachKindOfDamage(t *testing.T) {
	for _, kind := range damageKinds {
		t.Run(kind.name, func(t *testing.T) {
			onDiskAndInBucket(t, func(t *testing.T, s *st.Store, files damageable) {
				v := newVictim("app")
				s.Push("app", "v1", v.index)
				s.Push("other", "v1", v.neighbor)
				kind.inflict(files, "app", v)
				opts := offlineRepair
				if kind.needsCopy {
					opts.From = []string{sourceOf(t, "copies/app", v.index) + "/copies"}
				}

				report := repairAsPlanned(t, s.Root, opts)

				require.Positive(t, report.Broken)
				require.Zero(t, report.StillBroken)
				require.Empty(t, report.Warnings)
				s.Pulls("app", "v1", v.index)
				s.Pulls("other", "v1", v.neighbor)
			})
		})
	}
}

func TestRepairQuarantinesEveryBadBlobOfAnImageUntilItIsPushed(t *testing.T) {
	onDiskAndInBucket(t, func(t *testing.T, s *st.Store, files damageable) {
		v := newVictim("app")
		s.Push("app", "v1", v.index)
		s.Push("other", "v1", v.neighbor)
		files.Write(st.RevisionDir("app", v.child.Digest)+"/link", "")
		files.Write(blobFile(v.base), rotted(v.base))
		files.Write(blobFile(v.child.Blobs[2]), "cut")

		report := repairAsPlanned(t, s.Root, offlineRepair)

		require.Equal(t, []int64{2, 1, 2}, []int64{report.Quarantined, report.Linked, report.StillBroken})
		require.Contains(t, report.Files[0].Remedy, "push app:v1 again")
		require.Equal(t, rotted(v.base), fileIn(t, s.Root, quarantine.Path(layout.Digest(v.base.Digest))))
		require.Zero(t, repairAsPlanned(t, s.Root, offlineRepair).Changes(), "the only copies must stay in the quarantine")
		s.Push("app", "v1", v.index)
		require.EqualValues(t, 2, repairAsPlanned(t, s.Root, offlineRepair).Discarded)
		require.Empty(t, repairAsPlanned(t, s.Root, offlineRepair).Files)
	})
}

func TestRepairDryRunChangesNothing(t *testing.T) {
	s := st.New(t)
	var images []st.Content
	for i, kind := range damageKinds {
		v := newVictim(kind.name)
		images = append(images, s.Push(fmt.Sprint("app", i), "v1", v.index))
		kind.inflict(s, fmt.Sprint("app", i), v)
	}
	s.Age(old)
	before := s.Snapshot("")

	report, err := Repair(t.Context(), s.Root, RepairOptions{DryRun: true, From: []string{sourceOf(t, "all", images[1:]...) + "/all"}}, nil)

	require.NoError(t, err)
	require.Equal(t, []int64{10, 1, 1}, []int64{report.Broken, report.StillBroken, report.Quarantined})
	require.Equal(t, before, s.Snapshot(""))
}

func TestRepairNeedsAGateUnlessTheRegistryIsStopped(t *testing.T) {
	s := st.New(t)
	s.Push("app", "v1", st.Image("image"))

	_, err := Repair(t.Context(), s.Root, RepairOptions{}, nil)

	require.ErrorContains(t, err, "no gate is running")
}

func TestRepairFailsIfItCannotSeeEveryTag(t *testing.T) {
	s := st.New(t)
	s.Write(st.Repositories+"/app/_manifests", "not a directory")

	_, err := Repair(t.Context(), s.Root, RepairOptions{DryRun: true}, nil)

	require.ErrorContains(t, err, "were not checked")
}

func TestRepairTakesNoReadErrorForDamage(t *testing.T) {
	for name, fault := range map[string]st.Fault{
		"a refusal": func(w http.ResponseWriter, _ *st.Request) { st.Fail(w, http.StatusForbidden, "AccessDenied") },
		"an answer that ends early without an error": func(w http.ResponseWriter, r *st.Request) {
			answer := r.Answer()
			st.Relay(w, answer, answer.Body.Bytes()[:3])
		},
	} {
		t.Run(name, func(t *testing.T) {
			b, v := st.NewBucket(t), newVictim("app")
			b.Push("app", "v1", v.index)
			proxy := b.Proxy()
			proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
				if r.Method == http.MethodGet && r.Is("get", blobFile(v.base)) {
					fault(w, r)
				} else {
					r.Pass(w)
				}
			})

			report := repairAsPlanned(t, proxy.Root, RepairOptions{Offline: true, From: []string{sourceOf(t, "app", v.index)}})

			require.Equal(t, []int64{0, 1}, []int64{report.Changes(), report.StillBroken})
			require.Contains(t, report.Files[0].Remedy, "may be sound")
			b.Pulls("app", "v1", v.index)
		})
	}
}

func TestRepairKeepsASoundBlobThatIsDescribedWrongly(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "sound", st.Image("sound"))
	layer := image.Blobs[1].Descriptor()
	layer["size"] = 1
	s.Push("app", "wrong", image.With("layers", []any{layer}))

	report := repairAsPlanned(t, s.Root, offlineRepair)

	require.Equal(t, []int64{0, 1}, []int64{report.Changes(), report.StillBroken})
	s.Pulls("app", "sound", image)
}

func TestRepairProvesALinkOfAnotherAlgorithmByItsHash(t *testing.T) {
	other := st.Image("other")
	for name, content := range map[string]string{"empty": "", "leading to a sound blob": other.Blobs[1].Digest} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			s.Push("app", "other", other)
			image, stored := pushBySHA512(s, "app", "v1", "layer of wrong") // This has the size of the other layer.
			agingStore{s}.Write(st.LayerDir("app", image.Blobs[1].Digest)+"/link", content)

			report := repairAsPlanned(t, s.Root, offlineRepair)

			require.Len(t, report.Files, 1)
			require.Equal(t, stored.Digest, report.Files[0].Digest)
			s.Pulls("app", "v1", image)
			s.Pulls("app", "other", other)
		})
	}
}

func TestRepairRestoresATagOnlyIfOneImageFits(t *testing.T) {
	first, second := st.Image("first"), st.Image("second")
	for name, test := range map[string]struct {
		history []st.Content
		link    string
		want    string
	}{
		"one image":                   {[]st.Content{first}, "\x00\x00", first.Digest},
		"two images":                  {[]st.Content{first, second}, "", ""},
		"two, and the start of one":   {[]st.Content{second, first}, first.Digest[:20], first.Digest},
		"two, and a line ending":      {[]st.Content{first, second}, second.Digest + "\n", second.Digest},
		"one, and the start of other": {[]st.Content{first}, second.Digest[:20], ""},
	} {
		t.Run(name, func(t *testing.T) {
			onDiskAndInBucket(t, func(t *testing.T, s *st.Store, files damageable) {
				for _, image := range test.history {
					s.Push("app", "v1", image)
				}
				link := st.TagDir("app", "v1") + "/current/link"
				files.Write(link, test.link)

				report := repairAsPlanned(t, s.Root, offlineRepair)

				if test.want == "" {
					require.Contains(t, report.Files[0].Remedy, "does not prove")
					require.Equal(t, test.link, fileIn(t, s.Root, link))
					return
				}
				require.Equal(t, test.want, fileIn(t, s.Root, link))
				usage, err := Usage(t.Context(), s.Root, UsageOptions{}, nil)
				require.NoError(t, err)
				require.WithinDuration(t, time.Now().Add(-old), usage.Repositories[0].LastPush, time.Hour)
			})
		})
	}
}

func TestRepairLinksNothingThatTheStoreLacksOrThatIsForeign(t *testing.T) {
	s := st.New(t)
	private, deleted := s.Push("private", "v1", st.Image("private")), s.Push("app", "deleted", st.Image("deleted"))
	foreign := private.Blobs[1].Descriptor()
	foreign["urls"] = []string{"https://example.com/base"}
	image := s.Push("app", "v1", st.Image("image").With("layers", []any{foreign}))
	s.Remove(blobFile(image.Blobs[0]))
	s.Remove(blobFile(deleted))
	agingStore{s}.Remove(st.RevisionDir("app", deleted.Digest))
	before := s.Snapshot(st.Repositories + "/app/_layers")

	report := repairAsPlanned(t, s.Root, offlineRepair)

	require.Equal(t, []int64{0, 2}, []int64{report.Changes(), report.StillBroken})
	require.Equal(t, before, s.Snapshot(st.Repositories+"/app/_layers"))
}

func TestRepairRestoresTheLinkOfABlobThatAnIndexLists(t *testing.T) {
	s, layer := st.New(t), st.Layer("of BuildKit's cache")
	require.NoError(t, s.PutManifest("cache", "v1", st.Index(layer)))
	s.Write(blobFile(layer), string(layer.Body))
	agingStore{s}.Write(st.LayerDir("cache", layer.Digest)+"/link", "")

	report := repairAsPlanned(t, s.Root, offlineRepair)

	require.Len(t, report.Files, 1)
	require.Equal(t, st.LayerDir("cache", layer.Digest)+"/link", report.Files[0].Path)
	require.Zero(t, report.StillBroken)
}

func TestRepairDoesNotUndoADeleteThatIsUnderWay(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "v1", st.Image("deleted"))
	agingStore{s}.Remove(st.RevisionDir("app", image.Digest) + "/link")

	_, err := Repair(t.Context(), s.Root, offlineRepair, atPhase("fetching blobs", func() { s.Remove(st.TagDir("app", "v1")) }))

	require.NoError(t, err)
	s.Lacks("app", image.Digest)
}

func TestRepairLeavesATagToAPushThatComesFirst(t *testing.T) {
	s, pushed := st.New(t), st.Image("pushed")
	s.Push("app", "v1", st.Image("old"))
	agingStore{s}.Write(st.TagDir("app", "v1")+"/current/link", "")

	_, err := Repair(t.Context(), s.Root, offlineRepair, atPhase("fetching blobs", func() { s.Push("app", "v1", pushed) }))

	require.NoError(t, err)
	s.Pulls("app", "v1", pushed)
}

func TestRepairLeavesABlobThatWasHealedAfterTheCheck(t *testing.T) {
	onDiskAndInBucket(t, func(t *testing.T, s *st.Store, files damageable) {
		v := newVictim("app")
		s.Push("app", "v1", v.index)
		files.Write(blobFile(v.base), rotted(v.base))

		report, err := Repair(t.Context(), s.Root, offlineRepair, atPhase("fetching blobs", func() { s.Push("app", "v1", v.index) }))

		require.NoError(t, err)
		require.Zero(t, report.Changes())
		s.Pulls("app", "v1", v.index)
	})
}

func TestRepairChangesOnlyWhatItsPlanListed(t *testing.T) {
	s, v := st.New(t), newVictim("app")
	s.Push("app", "v1", v.index)
	s.Write(blobFile(v.base), rotted(v.base))
	s.Write(blobFile(v.child.Blobs[2]), "cut")

	report, _ := Repair(t.Context(), s.Root, RepairOptions{Offline: true, Plan: RepairPlan{blobFile(v.base): true}}, nil)

	require.EqualValues(t, 1, report.Changes())
	require.FileExists(t, s.Path(blobFile(v.child.Blobs[2])))
}

func TestRepairUsesOnlyACopyThatHasTheDigest(t *testing.T) {
	onDiskAndInBucket(t, func(t *testing.T, s *st.Store, files damageable) {
		v := newVictim("app")
		s.Push("app", "v1", v.index)
		files.Write(blobFile(v.child), "{")
		files.Write(blobFile(v.base), "cut")
		sound := sourceOf(t, "app", v.index)
		wrong := serveSource(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, rotted(v.base)) }))
		long := serveSource(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", 1<<20)) }))
		gone := httptest.NewServer(nil)
		gone.Close()

		report, err := Repair(t.Context(), s.Root, RepairOptions{Offline: true, From: []string{gone.URL, wrong, long, sound}}, nil)

		require.NoError(t, err)
		require.EqualValues(t, 2, report.Fetched)
		require.Equal(t, sound+"/app", "http://"+report.Files[0].From)
		require.Contains(t, fmt.Sprint(report.Warnings), "cannot be reached")
		require.Contains(t, fmt.Sprint(report.Warnings), "it sent more than")
		warned(t, report.Warnings, strings.TrimPrefix(wrong, "http://"))
		s.Pulls("app", "v1", v.index)
	})
}

func TestRepairLogsInAndNeverRepeatsALogin(t *testing.T) {
	const password = "correct-horse"
	s, copies, v := st.New(t), st.New(t), newVictim("app")
	s.Push("app", "v1", copies.Push("app", "v1", v.index))
	s.Write(blobFile(v.base), "cut")
	address := serveSource(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="copies"`)
			http.Error(w, given+" is wrong", http.StatusUnauthorized)
			return
		}
		pullsFrom(copies)(w, r)
	}))
	repairWith := func(password string) string {
		auth := base64.StdEncoding.EncodeToString([]byte("me:" + password))
		withLogins(t, fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, strings.TrimPrefix(address, "http://"), auth))
		report, _ := Repair(t.Context(), s.Root, RepairOptions{Offline: true, From: []string{address}}, nil)
		text, err := json.Marshal(report)
		require.NoError(t, err)
		require.NotContains(t, string(text), password)
		return string(text)
	}

	require.Contains(t, repairWith("battery-staple"), "needs another login")
	require.Contains(t, repairWith(password), `"discarded":1`)
	s.Pulls("app", "v1", v.index)

	withLogin := "https://me:" + password + "@example.com"
	for _, from := range []string{withLogin, "", "ftp://example.com", "example.com/a b", "example.com/app:v1"} {
		_, err := Repair(t.Context(), s.Root, RepairOptions{DryRun: true, From: []string{from}}, nil)
		require.Equal(t, api.CauseBadInput, api.CauseOf(err), from)
		require.NotContains(t, err.Error(), password)
	}
}

func TestRepairLeavesWhatIsNotARegularFile(t *testing.T) {
	s, v := st.New(t), newVictim("app")
	s.Push("app", "v1", v.index)
	s.Remove(blobFile(v.base))
	require.NoError(t, os.Mkdir(s.Path(blobFile(v.base)), 0o750))

	report := repairAsPlanned(t, s.Root, offlineRepair)

	require.Equal(t, []int64{0, 1}, []int64{report.Changes(), report.StillBroken})
}
