package registry

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/stores"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// interruptErasure ends an erasure while it waits for young layers.
func interruptErasure(s *st.Store, opts DeleteOptions) api.RegistryDeleteReport {
	s.T.Helper()
	ctx, cancel := context.WithCancel(s.T.Context())
	defer cancel()
	report, err := deleteWaiting(ctx, stores.At(s.Root), opts, func(time.Duration) { cancel() })
	require.ErrorIs(s.T, err, context.Canceled)
	return report
}

// retryOf returns the erasure that a report's note asks for.
func retryOf(t *testing.T, report api.RegistryDeleteReport) DeleteOptions {
	t.Helper()
	_, names, found := strings.Cut(report.Note, ": ")
	require.True(t, found, "the note gives no names: %q", report.Note)
	return erasing(strings.Fields(names)...)
}

func TestRepeatOfAnErasureSparesTheImageThatItsTagHasSince(t *testing.T) {
	for name, setAside := range map[string]struct{ leaked, fixed bool }{
		"both in the registry": {}, "leak set aside": {leaked: true}, "fix set aside": {fixed: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			pushDaily(s, "app", "v1")
			leaked := s.Push("app", "latest", st.Index(st.Image("secret")))
			s.Age(time.Minute)
			if setAside.leaked {
				mustDelete(s, deleting("app:latest"))
			}
			report := interruptErasure(s, erasing("app:latest"))
			fixed := s.Push("app", "latest", st.Image("fixed"))
			s.Age(old)
			if setAside.fixed {
				mustDelete(s, deleting("app:latest"))
			}

			refusesToDelete(s, erasing("app:latest"), "app@"+leaked.Digest)
			mustDelete(s, retryOf(t, report))

			s.Freed(leaked)
			if setAside.fixed {
				undoAll(s)
			}
			s.Pulls("app", "latest", fixed)
			require.Empty(t, s.Files(journal.Dir))
		})
	}
}

func TestErasureThatIsInterruptedSaysWhatRemainsAndOffersNoUndo(t *testing.T) {
	s := st.New(t)
	pushDaily(s, "app", "v1")
	leaked := s.Push("app", "leaked", st.Image("secret"))
	s.Age(time.Minute)

	report := interruptErasure(s, erasing("app:leaked"))

	require.Len(t, report.Remaining, len(leaked.All()))
	require.Equal(t, []string{"app@" + leaked.Digest}, retryOf(t, report).Request.Refs)
	answer := why(s, "app:leaked", WhyOptions{})
	requireTold(t, answer, api.VerdictRemoved, "drydock registry delete demo app@"+leaked.Digest+" --now")
	require.Empty(t, answer.UndoCommand)
}

func TestErasureThatLeavesATagNamesItInItsRetry(t *testing.T) {
	s := st.New(t)
	leaked := pushDaily(s, "app", "leaked", "v2")["leaked"]
	use := liveGate(s).Begin()
	require.NoError(t, use.Hold(t.Context(), st.TagDir("app", "leaked")))

	report, err := deleteWaiting(t.Context(), stores.At(s.Root), erasing("app:leaked"), nil)

	require.Equal(t, api.CauseFailed, api.CauseOf(err))
	require.NoError(t, use.Release())
	mustDelete(s, retryOf(t, report))
	s.Freed(leaked)
}
