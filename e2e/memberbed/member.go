//go:build e2e

package memberbed

import (
	"errors"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities/member"
	"github.com/drydock-ops/drydock/api"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

// Member is one pod and its PVC, as they were when Set.Member read them.
type Member struct {
	set *Set
	corev1.Pod
	Claim *corev1.PersistentVolumeClaim
}

// Member reads the pod with this ordinal, and its PVC.
func (s *Set) Member(i int) Member {
	s.T.Helper()
	pod, err := s.Kube.CoreV1().Pods(s.Namespace).Get(s.Ctx, s.PodName(i), metav1.GetOptions{})
	require.NoError(s.T, err)
	claim, err := s.Kube.CoreV1().PersistentVolumeClaims(s.Namespace).Get(s.Ctx, s.ClaimName(i), metav1.GetOptions{})
	require.NoError(s.T, err)
	return Member{set: s, Pod: *pod, Claim: claim}
}

// DeletePod deletes the pod, and does not wait for it to go.
func (m Member) DeletePod() {
	require.NoError(m.set.T, m.set.Kube.CoreV1().Pods(m.Namespace).Delete(m.set.Ctx, m.Name, metav1.DeleteOptions{}))
}

// DeleteClaim deletes the PVC, and does not wait for it to go.
func (m Member) DeleteClaim() {
	require.NoError(m.set.T, m.set.Kube.CoreV1().PersistentVolumeClaims(m.Namespace).Delete(m.set.Ctx, m.Claim.Name, metav1.DeleteOptions{}))
}

// Live returns the pod as it is now, or nil if it is gone.
func (m Member) Live() *corev1.Pod {
	all := m.set.Pods("app=" + m.set.Name)
	if i := slices.IndexFunc(all, func(pod corev1.Pod) bool { return pod.UID == m.UID }); i >= 0 {
		return &all[i]
	}
	return nil
}

// Serves reports whether the pod's container still runs.
func (m Member) Serves() bool {
	pod := m.Live()
	return pod != nil && kubemember.Down(pod, "") == ""
}

// AwaitGone waits until the pod is gone.
func (m Member) AwaitGone() {
	m.set.T.Helper()
	m.set.Eventually(func() error {
		if m.Live() != nil {
			return errors.New("pod " + m.Name + " is still there")
		}
		return nil
	})
}

// ClaimKept reports whether the PVC still exists and is not being deleted.
func (m Member) ClaimKept() bool {
	claim, err := m.set.Kube.CoreV1().PersistentVolumeClaims(m.Namespace).Get(m.set.Ctx, m.Claim.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false
	}
	require.NoError(m.set.T, err)
	return claim.UID == m.Claim.UID && claim.DeletionTimestamp == nil
}

// Operation waits until the guard has started the given attempt at retiring the pod, and returns that operation's ID.
func (m Member) Operation(attempt int) string {
	m.set.T.Helper()
	id := member.OperationID(m.UID, attempt)
	m.set.Eventually(func() error {
		_, err := m.set.Temporal.DescribeWorkflow(m.set.Ctx, id, "")
		return err
	})
	return id
}

// Result waits for the guard's operation to end, checks its outcome, and returns its report.
func (m Member) Result(attempt int, outcome api.Outcome) api.MemberReport {
	m.set.T.Helper()
	result, err := api.As[api.MemberReport](m.set.AwaitEnd(m.Operation(attempt)))
	require.NoError(m.set.T, err)
	require.Equal(m.set.T, outcome, result.Outcome, result.String())
	return result.Report
}

// Retired checks that an operation of the guard emptied the member, and deleted its PVC and its pod.
func (m Member) Retired(attempt int) api.MemberReport {
	m.set.T.Helper()
	report := m.Result(attempt, api.OutcomeSucceeded)
	require.True(m.set.T, report.CleanedOut && report.Released, "%+v", report)
	require.Empty(m.set.T, report.Warnings)
	require.False(m.set.T, m.ClaimKept())
	m.AwaitGone()
	return report
}
