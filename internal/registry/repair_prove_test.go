package registry

import (
	"fmt"
	"maps"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRepairLinksOnlyWhatTheRegistryHasChecked(t *testing.T) {
	private, own := st.Image("private"), st.Image("own")
	secret := private.Blobs[1]
	list := []any{secret.Descriptor()}
	withSum, asManifest := own.Blobs[1].Descriptor(), secret.Descriptor()
	maps.Copy(withSum, map[string]any{"blobSum": secret.Digest, "size": 0})
	asManifest["mediaType"] = st.ImageType
	// Distribution 2 lets an index list a manifest that was uploaded as a blob, which nothing has checked.
	uploaded := own.With("layers", list)
	for name, image := range map[string]st.Content{
		"blobs":                     own.With("blobs", list),
		"fsLayers":                  own.With("fsLayers", list),
		"blobSum":                   own.With("layers", []any{withSum}),
		"manifests in an image":     own.With("manifests", []any{private.Descriptor()}),
		"layers in schema 1":        own.With("schemaVersion", 1).With("fsLayers", []any{}).With("layers", list),
		"an unknown kind":           own.With("mediaType", "unknown").With("layers", list),
		"a blob in an index":        st.Index(secret),
		"a blob listed as an image": st.Index().With("manifests", []any{asManifest}),
		"an image of another":       st.Index(private),
		"an image that was a blob":  st.Index(uploaded),
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			s.Push("private", "v1", private)
			s.Push("app", "own", own)
			s.Write(blobFile(uploaded), string(uploaded.Body))
			require.NoError(t, s.PutManifest("app", "v1", image))
			s.Age(old)

			report := repairAsPlanned(t, s.Root, offlineRepair)

			require.Equal(t, []int64{0, 1}, []int64{report.Changes(), report.StillBroken})
			require.Contains(t, fmt.Sprint(report.Files), "push app:v1 again")
		})
	}
}

func TestRepairRestoresTheLinkOfAChildWhoseLayersAreLinked(t *testing.T) {
	s, v := st.New(t), newVictim("app")
	s.Push("app", "v1", v.index)
	agingStore{s}.Remove(st.RevisionDir("app", v.child.Digest))

	require.EqualValues(t, 1, repairAsPlanned(t, s.Root, offlineRepair).Linked)

	s.Pulls("app", "v1", v.index)
}

func TestRepairGivesAChildOfAnUnknownKindNoLinkOfALayer(t *testing.T) {
	s, child := st.New(t), st.Image("child").With("mediaType", "unknown")
	s.Push("app", "v1", st.Index(child))
	agingStore{s}.Remove(st.RevisionDir("app", child.Digest))

	report := repairAsPlanned(t, s.Root, offlineRepair)

	require.Equal(t, []int64{0, 1}, []int64{report.Changes(), report.StillBroken})
}

func TestRepairKeepsTheLayersOfAQuarantinedManifestFromACollection(t *testing.T) {
	for name, linkIsPlanned := range map[string]bool{"with its link": true, "without its link": false} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			image := s.Push("app", "v1", st.Image("image"))
			s.Write(blobFile(image), "{")
			agingStore{s}.Remove(st.RevisionDir("app", image.Digest))
			plan := RepairPlan{blobFile(image): true, st.RevisionDir("app", image.Digest) + "/link": linkIsPlanned}

			report, _ := Repair(t.Context(), s.Root, RepairOptions{Offline: true, Plan: plan}, nil)
			collectOld(s, Options{})

			require.FileExists(t, s.Path(blobFile(image.Blobs[1])))
			require.Equal(t, linkIsPlanned, report.Quarantined == 1)
		})
	}
}

func TestRepairWaitsForADeleteToRemoveItsTags(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "v1", st.Image("deleted"))
	agingStore{s}.Remove(st.RevisionDir("app", image.Digest) + "/link")
	untag := atPhase("waiting for clients' deletes", func() { s.Remove(st.TagDir("app", "v1")) })

	report, err := Repair(t.Context(), s.Root, RepairOptions{Remote: true}, untag)

	require.NoError(t, err)
	require.Zero(t, report.Broken)
	s.Lacks("app", image.Digest)
}

func TestRepairWarnsOfADeleteThatOutlastedItsWait(t *testing.T) {
	s := st.New(t)
	image := s.Push("app", "v1", st.Image("deleted"))
	agingStore{s}.Remove(st.RevisionDir("app", image.Digest) + "/link")

	report, err := Repair(t.Context(), s.Root, offlineRepair, atPhase("checking mended tags", func() { s.Remove(st.TagDir("app", "v1")) }))

	require.NoError(t, err)
	require.Zero(t, report.Broken, "a deleted tag was not healed")
	require.Len(t, report.Warnings, 1)
	require.Contains(t, report.Warnings[0].Message, "app@"+image.Digest)
}

func TestRepairTakesNoShortReadOfASmallFileForDamage(t *testing.T) {
	v := newVictim("app")
	tagLink, childLink := st.TagDir("app", "v1")+"/current/link", st.RevisionDir("app", v.child.Digest)+"/link"
	for name, test := range map[string]struct{ cut, removed string }{
		"a manifest":               {cut: blobFile(v.child)},
		"a child without its link": {cut: blobFile(v.child), removed: childLink},
		"a link":                   {cut: childLink},
		"a tag":                    {cut: tagLink},
		"a tag's history":          {cut: st.HistoryDir("app", "v1", v.index.Digest) + "/link", removed: tagLink},
	} {
		t.Run(name, func(t *testing.T) {
			b := st.NewBucket(t)
			b.Push("app", "v1", v.index)
			if test.removed != "" {
				b.Remove(test.removed)
			}
			b.Age(old)
			proxy := b.Proxy()
			proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
				if r.Method != http.MethodGet || !r.Is("get", test.cut) {
					r.Pass(w)
					return
				}
				answer := r.Answer()
				st.Relay(w, answer, answer.Body.Bytes()[:3])
			})

			report, err := Repair(t.Context(), proxy.Root, RepairOptions{DryRun: true}, nil)

			require.NoError(t, err)
			require.Equal(t, []int64{0, 1}, []int64{report.Changes(), report.StillBroken})
			require.Contains(t, report.Files[0].Problem+report.Files[0].Remedy, "reading it gave 3")
		})
	}
}

func TestRepairProvesNoTagByAnUnfinishedHistory(t *testing.T) {
	first, second := st.Image("first"), st.Image("second")
	entry := st.HistoryDir("app", "v1", second.Digest) + "/link"
	for name, test := range map[string]struct {
		history []st.Content
		emptied bool
		want    api.RepairAction
	}{
		"only a directory":          {[]st.Content{second}, false, api.RepairNone},
		"only an empty link":        {[]st.Content{second}, true, api.RepairNone},
		"an image and a directory":  {[]st.Content{first, second}, false, api.RepairLink},
		"an image and an empty one": {[]st.Content{first, second}, true, api.RepairNone},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			for _, image := range test.history {
				s.Push("app", "v1", image)
			}
			s.Remove(entry)
			if test.emptied {
				s.Write(entry, "")
			}
			agingStore{s}.Write(st.TagDir("app", "v1")+"/current/link", "")

			report := repairAsPlanned(t, s.Root, offlineRepair)

			require.Equal(t, test.want, report.Files[0].Action)
			require.NotEqual(t, second.Digest, report.Files[0].Digest)
		})
	}
}
