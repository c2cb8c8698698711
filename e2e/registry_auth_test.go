//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

// securedRegistry returns a registry that serves TLS and has the given files mounted at /secrets.
func securedRegistry(b *bed.Bed, version, config string, files map[string][]byte) *bed.Registry {
	b.T.Helper()
	return b.Registry(bed.RegistryOptions{Version: version, Config: config, Edit: func(r *bed.Registry, d *appsv1.Deployment) {
		certificate := storetest.NewCertificate(b.T, strings.TrimSuffix(r.Address, ":5000"))
		r.Scheme, r.Transport.TLSClientConfig, r.Transport.ForceAttemptHTTP2 = "https", &tls.Config{RootCAs: certificate.Pool()}, true
		files["tls.crt"], files["tls.key"] = certificate.PEM, certificate.KeyPEM
		_, err := b.Kube.CoreV1().Secrets(b.Namespace).Create(b.Ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "files"}, Data: files}, metav1.CreateOptions{})
		require.NoError(b.T, err)

		spec := &d.Spec.Template.Spec
		c := &spec.Containers[0]
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "files", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "files"}}})
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "files", MountPath: "/secrets"})
		c.ReadinessProbe.HTTPGet.Scheme = corev1.URISchemeHTTPS
		c.Env = append(c.Env,
			corev1.EnvVar{Name: "REGISTRY_HTTP_TLS_CERTIFICATE", Value: "/secrets/tls.crt"},
			corev1.EnvVar{Name: "REGISTRY_HTTP_TLS_KEY", Value: "/secrets/tls.key"},
		)
	}})
}

func requireGuarded(b *bed.Bed, reg *bed.Registry, wrong, right authn.AuthConfig) {
	b.T.Helper()
	b.StartWorker(reg.Config(), "registry")
	reg.Auth = authn.FromConfig(wrong)
	require.ErrorContains(b.T, reg.Push("app:v1"), "401")
	reg.Auth = authn.FromConfig(right)
	garbage := reg.Garbage("app:v1")
	collect(b)
	require.False(b.T, reg.Stores(garbage))
	requireServing(b, reg)
}

func TestRegistryKeepsTLSAndHtpasswdBehindTheGate(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	hash, err := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)
	require.NoError(t, err)
	reg := securedRegistry(b, "2", "auth: {htpasswd: {realm: test, path: /secrets/htpasswd}}", map[string][]byte{"htpasswd": append([]byte("ada:"), hash...)})
	requireGuarded(b, reg, authn.AuthConfig{Username: "ada", Password: "wrong"}, authn.AuthConfig{Username: "ada", Password: "right"})
}

// registryToken returns a bearer token that allows pushes to the repository "app".
func registryToken(t *testing.T, issuer storetest.Certificate) string {
	t.Helper()
	encode := func(fields map[string]any) string {
		text, err := json.Marshal(fields)
		require.NoError(t, err)
		return base64.RawURLEncoding.EncodeToString(text)
	}
	signed := encode(map[string]any{"typ": "JWT", "alg": "ES256", "x5c": issuer.Pair.Certificate}) + "." + encode(map[string]any{
		"iss": "issuer", "aud": "registry", "sub": "ada", "exp": time.Now().Add(time.Hour).Unix(),
		"access": []map[string]any{{"type": "repository", "name": "app", "actions": []string{"pull", "push"}}},
	})
	sum := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, issuer.Key, sum[:])
	require.NoError(t, err)
	return signed + "." + base64.RawURLEncoding.EncodeToString(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}
