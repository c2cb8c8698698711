package sidecar

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
)

func TestAttachNeverTakesAwayTheOnlyLogin(t *testing.T) {
	authority := corev1.EnvVar{Name: "REGISTRY_HTTP_TLS_CLIENTCAS_0", Value: "/tls/ca.crt"}
	for name, test := range map[string]struct {
		hostNetwork, refused bool
		env                  []corev1.EnvVar
	}{
		"certificates alone":   {true, true, []corev1.EnvVar{authority}},
		"and a login for show": {true, true, []corev1.EnvVar{authority, {Name: "REGISTRY_AUTH", Value: "silly"}}},
		"and a password":       {true, false, []corev1.EnvVar{authority, {Name: "REGISTRY_AUTH_HTPASSWD_REALM", Value: "hub"}}},
		"no login to lose":     {true, false, nil},
		"a network of its own": {false, false, []corev1.EnvVar{authority}},
	} {
		t.Run(name, func(t *testing.T) {
			live := bare(t)
			spec := &live.Spec.Template.Spec
			spec.HostNetwork, spec.Containers[0].Env = test.hostNetwork, append(spec.Containers[0].Env, test.env...)

			_, err := cluster(live).PlanGate(t.Context(), Gate{Image: gateImage})

			if !test.refused {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, "--stop")
			require.Equal(t, api.CauseRefused, api.CauseOf(err))
		})
	}
}
