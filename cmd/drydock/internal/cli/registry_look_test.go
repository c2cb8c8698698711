package cli

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/drydock-ops/drydock/api"
)

func TestLookNamesBadInputBeforeItAsksACluster(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for want, args := range map[string][]string{
		"set KUBECONFIG, or give a TARGET or --root DIR": {"usage"},
		"--image applies only to NAMESPACE/NAME":         {"usage", "demo", "--image", "alpine"},
		"--binary applies only to NAMESPACE/NAME":        {"check", "--root", "/store", "--binary", "drydock"},
		"--detach needs a TARGET":                        {"check", "ns/registry", "--detach"},
		`unexpected argument "other"`:                    {"usage", "ns/registry", "other"},
		"is not NAMESPACE/DEPLOYMENT":                    {"usage", "/var/lib/registry"},
		"is not a regular expression":                    {"usage", "ns/registry", "--repo", "("},
		"is not an amount of memory":                     {"usage", "--limits", "memory=much"},
		"not both":                                       {"usage", "ns/registry", "--root", "/store"},
	} {
		run := runRegistry("", args...)
		assert.Equal(t, 2, run.status, want)
		assert.Contains(t, run.errOut, want)
	}
}

func TestLookAtAllFailsIfOneRegistryDoesOrNoneIsRead(t *testing.T) {
	ended := func(cause api.Cause) foundRegistry {
		return foundRegistry{Result: &api.RawResult{Status: api.Status{Outcome: cause.Outcome(), Cause: cause}}}
	}
	unread, read, refused, broken := foundRegistry{}, ended(""), ended(api.CauseRefused), ended(api.CauseFailed)

	assert.NoError(t, overall([]foundRegistry{unread, read, refused}))
	assert.Equal(t, api.CauseFailed, api.CauseOf(overall([]foundRegistry{read, broken, read})))
	assert.Equal(t, api.CauseRefused, api.CauseOf(overall([]foundRegistry{unread, refused})))
}
