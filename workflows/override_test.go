package workflows_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/workflows"
)

const urgent = `{"target": "demo", "override": "the disk is full"}`

// closedWorld is outside its windows, and has the admission policy for overrides, which rejects the worker's forged name.
func closedWorld(t *testing.T) *world {
	w := worldWith(t, windowIn(3*time.Hour))
	var guard admissionv1.ValidatingAdmissionPolicy
	var binding admissionv1.ValidatingAdmissionPolicyBinding
	manifests := strings.Split(deploy.Override.Manifests(namespace), "\n---\n")
	require.NoError(t, errors.Join(yaml.Unmarshal([]byte(manifests[0]), &guard), yaml.Unmarshal([]byte(manifests[1]), &binding)))
	require.NoError(t, errors.Join(w.Tracker().Add(&guard), w.Tracker().Add(&binding)))
	w.reject = func(action clienttesting.Action) error {
		if create, ok := action.(clienttesting.CreateActionImpl); ok && create.CreateOptions.DryRun != nil {
			return apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("ValidatingAdmissionPolicy '"+guard.Name+"'"))
		}
		return nil
	}
	return w
}

// decide writes Ana's decision, as if the admission policy of this right had accepted it.
func (w *world) decide(name string, right deploy.Right, p api.Proposal) {
	_, err := w.CoreV1().ConfigMaps(namespace).Create(w.t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{right.Label: kube.Name("op")}},
		Data:       map[string]string{"digest": p.Digest(), "resource": "targets", "target": "demo", "user": "ana", "verdict": "override"},
	}, metav1.CreateOptions{})
	require.NoError(w.t, err)
}

func TestAnOverrideCountsOnlyIfItWasGrantedForThisRequest(t *testing.T) {
	w := closedWorld(t)
	w.open(urgent, time.Time{})
	require.Equal(t, api.CauseRefused, api.CauseOf(w.shared.Take(t.Context(), "op")), "a workflow has skipped its proposal")
	p, err := w.shared.Propose(t.Context(), "op")
	require.NoError(t, err)
	require.Equal(t, []string{api.LiftWindows}, p.Override.Rules())

	other := p
	other.Nonce = "of another operation with this ID"
	w.decide("stale", deploy.Override, other)
	w.decide("by-an-approver", deploy.Approve, p)
	require.ErrorContains(t, w.shared.Take(t.Context(), "op"), "nobody has granted the override")

	w.decide("granted", deploy.Override, p)
	require.NoError(t, w.shared.Take(t.Context(), "op"))
	result, err := answerOf[api.RawResult](w.environment(), workflows.RegistryGC, json.RawMessage(urgent))
	require.NoError(t, err)
	require.Equal(t, "the disk is full", result.Override.Reason)
	require.Equal(t, &api.Person{Name: "ana", Verified: true, Source: api.FromKubernetes}, result.Override.By)
	events, err := w.CoreV1().Events(namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Equal(t, "ana overrode windows for RegistryGC op on target demo: the disk is full", events.Items[0].Message)
}

func TestAnOverrideCannotBeAddedToAnotherRequestsID(t *testing.T) {
	w := closedWorld(t)
	w.open(string(demo), time.Time{})
	_, err := w.shared.Open(t.Context(), activities.OpenInput{
		ID: "op", Run: "second", Workflow: api.WorkflowRegistryGC, Kind: "registry", Request: json.RawMessage(urgent),
	})
	require.ErrorContains(t, err, "belongs to another request")
}

func TestAScheduledRunCannotHaveAnOverride(t *testing.T) {
	w := newWorld(t)
	require.Nil(t, w.open(urgent, time.Now()).DryRun)
	require.ErrorContains(t, w.shared.Take(t.Context(), "op"), "a schedule cannot have one")
}

func TestAnOverrideThatLiftsNothingNeedsNoGrant(t *testing.T) {
	w := worldWith(t, windowIn(-10*time.Minute))
	result, err := answerOf[api.RawResult](w.environment(), workflows.RegistryGC, json.RawMessage(urgent))
	require.NoError(t, err)
	require.Nil(t, result.Override)
	require.Equal(t, 1, w.started)
}

func TestAnOverrideDoesNotSpareTheApproval(t *testing.T) {
	w := worldWith(t, policy.Rules{Approval: &policy.Approval{Count: 1}})
	dryRun := w.open(urgent, time.Time{}).DryRun
	require.JSONEq(t, `{"target": "demo", "dryRun": true, "override": "the disk is full"}`, string(dryRun.Request))
	_, err := w.shared.Propose(t.Context(), "op")
	require.ErrorContains(t, err, "the dry run could not start")
	require.Equal(t, api.CauseRefused, api.CauseOf(w.shared.Take(t.Context(), "op")))
}

func TestADryRunSaysThatAWindowWouldRefuseTheRealRun(t *testing.T) {
	dryRun := func(w *world, more string) api.RawResult {
		request := json.RawMessage(`{"target": "demo", "dryRun": true` + more + `}`)
		result, err := answerOf[api.RawResult](w.environment(), workflows.RegistryGC, request)
		require.NoError(t, err)
		return result
	}
	require.Contains(t, dryRun(closedWorld(t), "").OutsideWindows, "the next opens at")
	require.Empty(t, dryRun(worldWith(t, windowIn(-10*time.Minute)), "").OutsideWindows)

	rehearsed := dryRun(closedWorld(t), `, "override": "the disk is full"`).Override
	require.Equal(t, []string{api.LiftWindows}, rehearsed.Rules())
	require.Nil(t, rehearsed.By)
}
