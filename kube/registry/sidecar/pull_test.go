package sidecar

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPullSecretJoinsThoseThatThePodHadAndLeavesWithTheGate(t *testing.T) {
	secrets := func(names ...string) (all []corev1.LocalObjectReference) {
		for _, name := range names {
			all = append(all, corev1.LocalObjectReference{Name: name})
		}
		return all
	}
	for name, c := range map[string]struct{ own, accounts, want []corev1.LocalObjectReference }{
		"none":                     {want: secrets("new")},
		"the pod's own":            {own: secrets("own"), accounts: secrets("unused"), want: secrets("own", "new")},
		"the service account's":    {accounts: secrets("account"), want: secrets("account", "new")},
		"the pod has it":           {own: secrets("new"), want: secrets("new")},
		"its service account does": {accounts: secrets("new")},
	} {
		t.Run(name, func(t *testing.T) {
			live := bare(t)
			live.Spec.Template.Spec.ImagePullSecrets = c.own
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "default"}, ImagePullSecrets: c.accounts}
			a, err := cluster(live, account).PlanGate(t.Context(), Gate{Image: gateImage, PullSecret: "new"})
			require.NoError(t, err)
			require.Equal(t, c.want, a.plan.Want.Spec.ImagePullSecrets)

			live.Spec.Template = *a.plan.Want
			require.ElementsMatch(t, c.want, plan(t, live).plan.Want.Spec.ImagePullSecrets, "a later attach keeps them")
			detached, err := withoutGate(a.plan.Want)
			require.NoError(t, err)
			require.ElementsMatch(t, c.own, detached.Spec.ImagePullSecrets)
		})
	}
}
