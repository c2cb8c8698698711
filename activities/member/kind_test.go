package member

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
	"github.com/drydock-ops/drydock/kube"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

var valid = Config{Namespace: "ns", Selector: "app=db", Backend: "valkey"}

func TestMemberMistakesInATargetAreNamed(t *testing.T) {
	require.NoError(t, valid.Validate())
	for message, change := range map[string]func(*Config){
		"namespace must":         func(c *Config) { c.Namespace = "" },
		"arangodb, etcd, valkey": func(c *Config) { c.Backend = "redis" },
		"selector must":          func(c *Config) { c.Selector = "" },
		"selector: ":             func(c *Config) { c.Selector = "app in (" },
		"is not a port":          func(c *Config) { c.Port = 70000 },
		"name of a Secret":       func(c *Config) { c.TLS = &TLS{Secret: "other/tls"} },
		"need a secret":          func(c *Config) { c.Username = "admin" },
		"valkey has none":        func(c *Config) { c.Coordinators = "role=coordinator" },
		"coordinators must":      func(c *Config) { c.Backend = "arangodb" },
	} {
		config := valid
		change(&config)
		require.ErrorContains(t, config.Validate(), message)
		require.Equal(t, api.CauseBadInput, api.CauseOf(config.Validate()))
	}
}

func TestMemberMistakesInARequestAreNamed(t *testing.T) {
	for request, message := range map[string]string{
		`{"target": "db"}`:                                "names no pod",
		`{"pod": "db-0"}`:                                 "names no target",
		`{"target": "db", "pod": "ns/db-0"}`:              "without a namespace",
		`{"target": "db", "pod": "db-0", "dry": true}`:    "unknown field",
		`{"target": "db", "pod": "db-0", "guard": "pod"}`: "needs uid",
	} {
		_, err := new(Kind).Operations().Decode(api.WorkflowMemberRetire, []byte(request))
		require.ErrorContains(t, err, message)
	}
}

func TestMemberCredentialsComeFromSecrets(t *testing.T) {
	certificate := storetest.NewCertificate(t, "127.0.0.1")
	s := site{Config: valid, cluster: &kube.Cluster{Interface: fake.NewClientset(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "db"},
		Data: map[string][]byte{
			"password": []byte("hush\n"), "ca.crt": certificate.PEM, "tls.crt": certificate.PEM, "tls.key": certificate.KeyPEM,
		},
	})}}
	s.Secret, s.TLS = "db", &TLS{Secret: "db"}
	password, err := s.password(t.Context())
	require.NoError(t, err)
	require.Equal(t, "hush", password)
	config, err := s.tlsConfig(t.Context())
	require.NoError(t, err)
	require.True(t, config.RootCAs.Equal(certificate.Pool()))
	require.Equal(t, certificate.Pair.Certificate, config.Certificates[0].Certificate)

	s.SecretKey = "token"
	_, err = s.password(t.Context())
	require.ErrorContains(t, err, `nothing under the key "token"`)
}

func TestMemberFinalizersGoOnceNoWorkerHasTheTarget(t *testing.T) {
	ctx := t.Context()
	l, err := ledger.OpenSQLite(ctx, filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	defer l.Close()
	all := []string{"example.com/other", kubemember.Finalizer("kept"), kubemember.Finalizer("removed")}
	env := activities.Env{Ledger: l, Cluster: &kube.Cluster{Interface: fake.NewClientset(
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "db-0", Finalizers: all}},
	)}}
	finalizers := func() []string {
		pod, err := env.Cluster.CoreV1().Pods("ns").Get(ctx, "db-0", metav1.GetOptions{})
		require.NoError(t, err)
		return pod.Finalizers
	}
	older := &Kind{Env: env, Targets: map[string]Config{"kept": valid, "removed": valid}}
	newer := &Kind{Env: env, Targets: map[string]Config{"kept": valid}}

	now := time.Now()
	require.NoError(t, older.callRoll(ctx, now))
	require.NoError(t, newer.callRoll(ctx, now.Add(rollCall)))
	require.Equal(t, all, finalizers())
	require.NoError(t, newer.callRoll(ctx, now.Add(time.Hour)))
	require.Equal(t, all[:2], finalizers())
	require.NoError(t, newer.Uninstall(ctx))
	require.Equal(t, all[:1], finalizers())
}
