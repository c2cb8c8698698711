package postgres

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube/postgres/patroni"
)

func sound() Config {
	return Config{Namespace: "shop", StatefulSet: "db", Volume: "data", Stanza: "db", Repository: Repository{Claim: "backups"}}
}

func TestPostgresTargetThatIsWrongInItselfIsBadInput(t *testing.T) {
	require.NoError(t, sound().Validate())
	for want, change := range map[string]func(*Config){
		"namespace must":         func(c *Config) { c.Namespace = "" },
		"absolute paths":         func(c *Config) { c.DataDirectory = "pgdata" },
		"patroni.scope":          func(c *Config) { c.Patroni = &patroni.Config{} },
		"drill.size":             func(c *Config) { c.Drill.StorageClass = new("fast") },
		"is not a setting":       func(c *Config) { c.Parameters = map[string]string{"Recovery_Target_Time": "now"} },
		"assertions: numbe":      func(c *Config) { c.Assertions = []postgres.Assertion{{Name: "shell", SQL: ` \! true`}} },
		"database itself":        func(c *Config) { c.Workloads = c.stopped() },
		"stanza must":            func(c *Config) { c.Stanza = "../db" },
		"needs a claim":          func(c *Config) { c.Repository = Repository{} },
		"need a claim":           func(c *Config) { c.Repository = Repository{Secret: "pgbackrest", TemporaryHost: true} },
		"repository.path":        func(c *Config) { c.Repository.Path = "../other" },
		"secretPath":             func(c *Config) { c.Repository.SecretPath = "/etc/pgbackrest" },
		"cannot be set together": func(c *Config) { c.SecurityContext = &corev1.PodSecurityContext{} },
		"statefulSet must":       func(c *Config) { c.StatefulSet = "" },
		"needs an image":         func(c *Config) { c.StatefulSet, c.Volume = "", "" },
		"serviceAccountName":     func(c *Config) { c.ServiceAccountName = "shop/backups" },
		"is not a variable":      func(c *Config) { c.Env = []corev1.EnvVar{{Name: "PGBACKREST_PG1_PATH", Value: "/"}} },
		"come from a Secret":     func(c *Config) { c.Env = []corev1.EnvVar{{Name: "PGBACKREST_REPO1_S3_KEY_SECRET", Value: "hidden"}} },
		"a name of its own":      func(c *Config) { c.Env = []corev1.EnvVar{{Name: "HTTPS_PROXY"}, {Name: "HTTPS_PROXY"}} },
	} {
		c := sound()
		change(&c)
		require.ErrorContains(t, c.Validate(), want)
		require.Equal(t, api.CauseBadInput, api.CauseOf(c.Validate()))
	}
}

func TestPostgresSecretIsNeverALiteralValue(t *testing.T) {
	validate := func(name, value string) error {
		c := sound()
		c.Env = []corev1.EnvVar{{Name: name, Value: value}}
		return c.Validate()
	}
	// These are the options that pgBackRest marks as secure.
	for _, option := range []string{
		"AZURE_ACCOUNT", "AZURE_ENDPOINT", "AZURE_KEY", "CIPHER_PASS", "GCS_KEY", "S3_KEY", "S3_KEY_SECRET", "S3_SSE_CUSTOMER_KEY", "S3_TOKEN",
		"SFTP_PRIVATE_KEY_PASSPHRASE",
	} {
		for _, name := range []string{"PGBACKREST_REPO1_" + option, "PGBACKREST_REPO_" + option, "PGBACKREST_REPO2_" + strings.ToLower(option)} {
			err := validate(name, "hidden")
			require.ErrorContains(t, err, name+" must come from a Secret")
			require.NotContains(t, err.Error(), "hidden")
		}
	}
	require.ErrorContains(t, validate("HTTPS_PROXY", "http://user:hidden@proxy:3128"), "must come from a Secret")
	require.NoError(t, validate("HTTPS_PROXY", "http://proxy:3128"))
	require.NoError(t, validate("PGBACKREST_REPO1_S3_KEY_TYPE", "web-id"))
	require.NoError(t, validate("PGBACKREST_REPO1_GCS_KEY", "/etc/pgbackrest/key.json"))
}

func TestPostgresCloneNeedsAnotherStatefulSetBesideItsSource(t *testing.T) {
	k := Kind{Targets: map[string]Config{
		"db": sound(), "alias": sound(), "far": {Namespace: "other", StatefulSet: "db"}, "bare": {Namespace: "shop", StatefulSet: "bare"},
	}}
	for want, r := range map[string]api.PostgresRestoreRequest{
		"the same StatefulSet":        {Target: "db", Into: "alias"},
		"cannot mount the repository": {Target: "db", Into: "far"},
		"has no stanza":               {Target: "bare"},
		`no postgres target "absent"`: {Target: "db", Into: "absent"},
	} {
		_, _, err := k.pair(r)
		require.ErrorContains(t, err, want)
	}
}
