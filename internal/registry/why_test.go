package registry

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func why(s *st.Store, ref string, opts WhyOptions) api.RegistryWhyReport {
	s.T.Helper()
	opts.Collection.Explain, opts.Store = ref, "demo"
	report, err := Why(s.T.Context(), s.Root, opts, nil)
	require.NoError(s.T, err)
	return report
}

func requireTold(t *testing.T, report api.RegistryWhyReport, verdict api.Verdict, texts ...string) {
	t.Helper()
	answer := strings.Join(report.Because, "\n")
	require.Equal(t, verdict, report.Verdict, answer)
	for _, text := range texts {
		require.Contains(t, answer, text)
	}
}

func TestWhySaysWhatKeepsAnImageOrWhichRuleIsAboutToRemoveIt(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2", "v3", "v4")
	placeHold(s, "app:v1", day)
	opts := WhyOptions{Collection: withWindow(keepLast(1))}
	opts.Collection.InUse.Images = []Image{{Ref: "app:v3", UsedBy: "Deployment shop/web"}}
	before := s.Snapshot("")

	requireTold(t, why(s, "app:v1", opts), api.VerdictStays, "is held until", "audit", images["v1"].Digest)
	requireTold(t, why(s, "app:v2", opts), api.VerdictGoes, "The next collection removes it", "keepLast 1")
	requireTold(t, why(s, images["v3"].Digest, opts), api.VerdictStays, "Deployment shop/web")
	requireTold(t, why(s, "app:v4", opts), api.VerdictStays, "most recently")
	requireTold(t, why(s, "app", opts), api.VerdictNotFound, "app:latest is not in the registry")
	require.Equal(t, before, s.Snapshot(""))
}

func TestWhyReadsARemovalFromItsUndoJournal(t *testing.T) {
	withSignedIndex(t, func(t *testing.T, s *st.Store, image, _ st.Content) {
		opts := withWindow(keepLast(1))
		opts.Operation = "monday"
		collectAround(s, opts, func() {})

		for _, ref := range []string{"app:v1", "app@" + image.Digest} {
			report := why(s, ref, WhyOptions{})
			requireTold(t, report, api.VerdictSetAside, "Operation monday removed app:v1 ("+image.Digest, "keepLast 1", "set aside until")
			require.WithinDuration(t, time.Now(), report.Removal.At, time.Minute)
			require.Equal(t, "drydock registry undo demo --ref "+ref, report.UndoCommand)
		}
		collectAround(s, Options{Request: Request{PurgeUndo: true}}, func() {})
		requireTold(t, why(s, "app:v1", WhyOptions{}), api.VerdictNotFound, "With a TARGET")
	})
}

func TestWhyPrefersTheLatestRemovalAndOffersOnlyItsImage(t *testing.T) {
	s := st.New(t)
	images := pushDaily(s, "app", "v1", "v2")
	opts := withWindow(keepLast(1))
	opts.Operation = "monday"
	collect(s, opts)
	ask := func(operation, digest string, after time.Duration) api.RegistryWhyReport {
		return why(s, "app:v1", WhyOptions{HasLedger: true, Recorded: &api.Removal{
			Repository: "app", Tag: "v1", Digest: digest, Operation: operation, At: time.Now().Add(after), InLedger: true,
			Requester: "carl", Approvals: []api.Decision{{Person: api.Person{Name: "ana"}, Reason: "CHG-7"}, {Person: api.Person{Name: "ben"}}},
		}})
	}

	requireTold(t, ask("monday", images["v1"].Digest, 0), api.VerdictSetAside, "started by carl, and ana (CHG-7) and ben approved it")
	requireTold(t, ask("sunday", st.Image("earlier").Digest, -day), api.VerdictSetAside, "Operation monday", "does not record who approved")
	later := ask("tuesday", st.Image("later").Digest, day)
	requireTold(t, later, api.VerdictRemoved, "Operation tuesday", "push it again")
	require.Empty(t, later.UndoCommand)
	requireTold(t, ask("tuesday", images["v2"].Digest, day), api.VerdictRemoved, "its image is still in the registry")

	s.Remove(st.BlobDir(images["v1"].Digest))
	requireTold(t, ask("monday", images["v1"].Digest, 0), api.VerdictRemoved)
}
