package workflows_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

func (c *cluster) vanish() {
	c.eachPod(func(pod *corev1.Pod) { pod.Finalizers, pod.DeletionTimestamp = nil, new(metav1.Now()) })
}

func (c *cluster) crash() { c.eachPod(func(pod *corev1.Pod) { c.exit(pod, 1, "") }) }

// questions damages a running executor, and returns the reason for each time that the operation then asks for a person.
func questions(t *testing.T, damage func(*world), meanwhile func(w *world, asked int)) (reasons []string) {
	w := newWorld(t)
	w.careful = true
	r := &run{world: w, step: "Await", strike: func(r *run) error { return r.damage(func() { damage(w) }) }}
	r.asked = func(attention api.Attention) {
		reasons = append(reasons, attention.Reason)
		w.change(func() { meanwhile(w, len(reasons)) })
	}
	require.Equal(t, api.OutcomeFailed, r.execute().Outcome)
	r.judge()
	return reasons
}

func TestOneQuestionShowsEveryObjection(t *testing.T) {
	t.Parallel()
	reasons := questions(t, func(w *world) {
		w.vanish()
		w.claimUID = "second"
	}, func(*world, int) {})

	require.Len(t, reasons, 1)
	require.Regexp(t, `\(1\) .* may still write; \(2\) .* was first and is now second; \(3\) the work may be half done`, reasons[0])
}

func TestResolveDoesNotAnswerWhatCameUpAfterTheQuestion(t *testing.T) {
	t.Parallel()
	reasons := questions(t, func(w *world) { w.crash() }, func(w *world, asked int) {
		w.claimUID = []string{"second", "third", "third"}[asked-1]
	})

	require.Equal(t, []string{
		"the work may be half done",
		"the storage changed after the grant: the claim was first and is now second",
		"the storage changed after the grant: the claim was first and is now third",
	}, reasons)
}

// swappedAfterTheQuestion returns a world whose operation has asked a person about half-done work, and whose PVC was
// replaced afterwards.
func swappedAfterTheQuestion(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	w.careful = true
	w.advance("op", 4)
	w.change(w.crash)
	require.ErrorContains(t, w.restore(t.Context(), "op"), "half done")
	w.change(func() { w.claimUID = "second" })
	return w
}

func TestEachQuestionHasAnEventOfItsOwn(t *testing.T) {
	w := swappedAfterTheQuestion(t)

	_, err := w.shared.Restore(t.Context(), activities.EndInput{ID: "op", Resolution: &api.Resolution{Objections: "half-done"}})

	require.ErrorContains(t, err, "the storage changed")
	var events []string
	for record, err := range w.shared.Ledger.Outbox().All(t.Context()) {
		require.NoError(t, err)
		events = append(events, record.Value.Status.Attention.Reason)
	}
	require.Len(t, events, 2)
	require.NoError(t, w.shared.Notify(t.Context(), "op"))
	for record := range w.shared.Ledger.Outbox().All(t.Context()) {
		require.Fail(t, "an event was not delivered", record.Name)
	}
}

func TestQuestionStandsWhenRestoreIsStartedAfresh(t *testing.T) {
	w := swappedAfterTheQuestion(t)

	stuck, _ := errors.AsType[*temporal.ApplicationError](w.restore(t.Context(), "op"))

	var asked api.Attention
	require.NoError(t, stuck.Details(&asked))
	require.Equal(t, "half-done", asked.Objections)
	require.Contains(t, stuck.Message(), "the storage changed")
}

func TestQuestionOfAnEarlierReleaseIsAnswered(t *testing.T) {
	w := newWorld(t)
	w.careful = true
	w.advance("op", 4)
	w.change(w.crash)
	require.NoError(t, w.shared.Revoke(t.Context(), activities.EndInput{ID: "op"}))
	unnamed := api.Attention{Reason: "the work may be half done"}
	require.NoError(t, w.shared.Ledger.SetAttention(t.Context(), "op", unnamed, ledger.Record[ledger.Event]{Name: "event"}))

	_, err := w.shared.Restore(t.Context(), activities.EndInput{ID: "op", Resolution: &api.Resolution{Reason: "checked"}})

	require.NoError(t, err)
	require.False(t, w.closed)
}

func TestDirectRecoveryAssumesOnlyTheStopAndWhatItHasShown(t *testing.T) {
	w := newWorld(t)
	w.careful = true
	w.advance("op", 4)
	w.change(w.vanish)
	assumeStopped := func() error {
		scope := kube.Scope{ID: "op", Target: "demo", Namespace: namespace}
		return activities.EndDirectly(t.Context(), activities.Env{Cluster: w.connection()}, w.shared.Kinds, scope,
			&api.Resolution{Reason: "checked"})
	}

	require.EqualError(t, assumeStopped(), "the work may be half done")
	w.change(func() { w.claimUID = "second" })
	require.ErrorContains(t, assumeStopped(), "the storage changed")
	require.True(t, w.closed)
	require.NoError(t, assumeStopped())
	require.False(t, w.closed)

	w.end("op")
	w.judge()
}
