package workflows_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/activities/app"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube/app/saved"
	"github.com/drydock-ops/drydock/workflows"
)

// undoBed has one deletion of the app "shop", named "deletion", that can be undone. The test plays the CLI.
type undoBed struct {
	*appBed
	records ledger.Collection[api.AppSaved]
}

func newUndoBed(t *testing.T, state api.AppSavedState) *undoBed {
	b := &undoBed{appBed: newAppBed(t)}
	undo := &app.Activities{Env: b.kind.Env}
	b.env.RegisterActivity(undo.AppUndoBegin)
	b.env.RegisterActivity(undo.AppUndoEnd)
	b.records = ledger.NewCollection[api.AppSaved](b.kind.Ledger, "app-saved/shop")
	require.NoError(t, b.records.Put(t.Context(), ledger.Record[api.AppSaved]{Name: "deletion", Value: api.AppSaved{
		Target: "shop", Operation: "deletion", Namespace: "drydock", State: state, Until: time.Now().Add(time.Hour),
		Batches: []api.AppSavedBatch{{}},
	}}))
	return b
}

// state returns "" if the saved objects are gone.
func (b *undoBed) state() api.AppSavedState {
	record, err := b.records.Find(b.t.Context(), "deletion")
	assert.NoError(b.t, err)
	if record == nil {
		return ""
	}
	return record.State
}

func (b *undoBed) signal(after time.Duration, outcome *api.AppUndoOutcome) {
	b.env.RegisterDelayedCallback(func() { b.env.SignalWorkflow(api.SignalAppUndo, api.AppUndoSignal{Outcome: outcome}) }, after)
}

// hold adds a held volume that names the PVC of its own name.
func (b *undoBed) hold(name string, phase corev1.PersistentVolumePhase, claim metav1.ObjectMeta) {
	core, ctx := b.kind.Cluster.CoreV1(), b.t.Context()
	volume, err := core.PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.PersistentVolumeStatus{Phase: phase},
		Spec: corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: name, UID: types.UID(name)}},
	}, metav1.CreateOptions{})
	require.NoError(b.t, err)
	require.NoError(b.t, saved.Hold{App: "shop", Operation: "deletion", Policy: "Delete"}.Place(ctx, core, volume, false))
	claim.Name = name
	_, err = core.PersistentVolumeClaims("shop").Create(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: claim}, metav1.CreateOptions{})
	require.NoError(b.t, err)
}

func TestAppUndoHoldsTheAppWhileTheCLIWorksAndTheTimerStaysStoppedIfItDies(t *testing.T) {
	b := newUndoBed(t, api.AppSavedKept)
	for minutes := 5; minutes < 60; minutes += 5 {
		b.signal(time.Duration(minutes)*time.Minute, nil)
	}
	var owners int
	b.env.RegisterDelayedCallback(func() {
		held, err := b.kind.Ledger.Owners(t.Context())
		assert.NoError(t, err)
		owners = len(held)
	}, 59*time.Minute)

	result, _ := b.run(workflows.AppUndo)

	require.Equal(t, 1, owners)
	require.ErrorContains(t, result.Err(), "run drydock app undo shop to continue")
	require.Equal(t, api.AppSavedUndoing, b.state())
}

func TestAppUndoRemovesTheSavedObjectsOnlyWhenEverythingIsBack(t *testing.T) {
	t.Parallel()
	ours := []string{"deletion"}
	for name, c := range map[string]struct {
		before  api.AppSavedState
		outcome api.AppUndoOutcome
		want    api.Outcome
		after   api.AppSavedState
	}{
		"all is back":      {api.AppSavedUndoing, api.AppUndoOutcome{Deletions: ours}, api.OutcomeSucceeded, ""},
		"one differs":      {api.AppSavedKept, api.AppUndoOutcome{Deletions: ours, Differs: true}, api.OutcomeSucceeded, api.AppSavedKept},
		"one is left":      {api.AppSavedKept, api.AppUndoOutcome{Deletions: ours, Failure: "x"}, api.OutcomeFailed, api.AppSavedUndoing},
		"another deletion": {api.AppSavedKept, api.AppUndoOutcome{Deletions: []string{"x"}}, api.OutcomeFailed, api.AppSavedUndoing},
		"being purged":     {api.AppSavedPurging, api.AppUndoOutcome{Deletions: ours}, api.OutcomeRefused, api.AppSavedPurging},
	} {
		t.Run(name, func(t *testing.T) {
			b := newUndoBed(t, c.before)
			b.signal(time.Minute, &c.outcome)

			result, _ := b.run(workflows.AppUndo)

			require.Equal(t, c.want, result.Outcome, result.Message)
			require.Equal(t, c.after, b.state())
		})
	}
}

func TestAppUndoIsNoWayAroundTheApprovalOfAPurge(t *testing.T) {
	b := newUndoBed(t, api.AppSavedKept)
	b.kind.Rules.Apps.Approval = &policy.Approval{Count: 1}
	b.signal(time.Minute, &api.AppUndoOutcome{Deletions: []string{"deletion"}})

	result, _ := b.run(workflows.AppUndo)

	require.NoError(t, result.Err())
	require.Equal(t, api.AppSavedKept, b.state())
}

func TestAppUndoPutsAReclaimPolicyBackOnlyOnAVolumeInUse(t *testing.T) {
	for name, c := range map[string]struct {
		phase corev1.PersistentVolumePhase
		claim metav1.ObjectMeta
		want  corev1.PersistentVolumeReclaimPolicy
		after api.AppSavedState
	}{
		"bound":       {corev1.VolumeBound, metav1.ObjectMeta{UID: "data"}, "Delete", ""},
		"released":    {corev1.VolumeReleased, metav1.ObjectMeta{UID: "data"}, "Retain", api.AppSavedKept},
		"another PVC": {corev1.VolumeBound, metav1.ObjectMeta{UID: "other"}, "Retain", api.AppSavedKept},
		"terminating": {corev1.VolumeBound, metav1.ObjectMeta{UID: "data", DeletionTimestamp: new(metav1.Now())}, "Retain", api.AppSavedKept},
	} {
		t.Run(name, func(t *testing.T) {
			b := newUndoBed(t, api.AppSavedKept)
			b.hold("data", c.phase, c.claim)
			b.signal(time.Minute, &api.AppUndoOutcome{Deletions: []string{"deletion"}})

			result, _ := b.run(workflows.AppUndo)

			require.NoError(t, result.Err())
			volume, err := b.kind.Cluster.CoreV1().PersistentVolumes().Get(t.Context(), "data", metav1.GetOptions{})
			require.NoError(t, err)
			require.Equal(t, c.want, volume.Spec.PersistentVolumeReclaimPolicy)
			require.Equal(t, c.after, b.state())
		})
	}
}
