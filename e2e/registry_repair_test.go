//go:build e2e && faults

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

const mirrorPassword = "only-the-executor-knows"

// mirror is a real registry that pods can reach, with TLS and a login.
type mirror struct {
	st.Client
	host        string
	certificate st.Certificate
}

func newMirror(b *bed.Bed, t *testing.T) mirror {
	t.Helper()
	m := mirror{Client: st.Client{URL: st.Distribution(t, st.Registry3, t.TempDir(), "")}, certificate: st.NewCertificate(t, bed.NodeIP)}
	upstream, err := url.Parse(m.URL)
	require.NoError(t, err)
	m.host = strings.TrimPrefix(b.ServeOnNode(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != mirrorPassword {
			w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		httputil.NewSingleHostReverseProxy(upstream).ServeHTTP(w, r)
	}), &m.certificate), "https://")
	return m
}

// createSecret returns the login as the Secret encodes it.
func (m mirror) createSecret(b *bed.Bed) (auth string) {
	auth = base64.StdEncoding.EncodeToString([]byte("drydock:" + mirrorPassword))
	b.Kubectl("create", "secret", "generic", "mirror", "--from-file", "ca.crt="+b.WriteFile("ca.crt", string(m.certificate.PEM)),
		"--from-file", ".dockerconfigjson="+b.WriteFile("login.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, m.host, auth)))
	return auth
}

func TestRegistryRepairChangesOnlyWhatWasApprovedAndRevealsNoLogin(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg, people, copies := b.Registry(bed.RegistryOptions{}), newApprovers(b), newMirror(b, t)
	settings := fmt.Sprintf("{approval: {count: 1}, registry: {repairFrom: [%q], repairSecret: mirror, ", copies.host)
	b.StartWorker(strings.Replace(reg.Config(), "{registry: {", settings, 1), "registry")
	b.Drydock("registry", "repair", "demo", "--yes").Expect(3, "create secret docker-registry mirror")
	auth := copies.createSecret(b)
	served := &st.Store{T: t, Root: reg.Dir, Backend: st.Client{URL: "http://" + reg.Address}}
	rot := func(image st.Content) {
		require.NoError(t, os.WriteFile(served.Path(st.BlobDir(image.Blobs[1].Digest)+"/data"), []byte("rot"), 0o600))
	}
	copied, unique := served.Push("app", "copied", st.Image("copied")), served.Push("app", "unique", st.Image("unique"))
	later := served.Push("app", "later", st.Image("later"))
	require.NoError(t, st.Push(copies, "app", "copied", copied))
	rot(copied)
	rot(unique)

	hold := b.Hold(bed.Before("Restore"))
	id := b.Begin(api.RegistryRepairRequest{Target: "demo"})
	hold.Reached()
	require.NotContains(t, b.Kubectl("get", "jobs,pods,configmaps", "--output", "json"), auth)
	hold.Release()
	require.Contains(t, people.proposal(id).Summary, "Fetch 1 blob, quarantine 1 blob")
	rot(later)
	people.as("ana", "approve", id, "--yes").Expect(0)
	result, err := api.As[api.RegistryRepairReport](b.AwaitEnd(id))

	require.NoError(t, err)
	require.Contains(t, result.Message, "2 of 3 tags still cannot be pulled")
	require.Equal(t, []int64{1, 1}, []int64{result.Report.Fetched, result.Report.Quarantined})
	require.FileExists(t, served.Path(st.BlobDir(later.Blobs[1].Digest)+"/data"))
	require.True(t, reg.AdmissionOpen())
	served.Pulls("app", "copied", copied)
	served.Pulls("app", "unique", served.Push("app", "unique", unique))
	log := b.Drydock("logs", id).Expect(0, `"report":`).Stdout
	for _, secret := range []string{auth, mirrorPassword} {
		require.NotContains(t, log, secret)
		b.NeverRevealed(secret)
	}
}

func TestRegistryRepairHealsABucketFromTheCommandLine(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg, copies := b.Registry(bed.RegistryOptions{Bucket: bed.KeysAsInChart}), newMirror(b, t)
	copies.createSecret(b)
	b.StartWorker(reg.Config(fmt.Sprintf("repairFrom: [%q]", copies.host), "repairSecret: mirror"), "registry")
	served := reg.Bucket.Served()
	image := served.Push("app", "v1", st.Image("image"))
	require.NoError(t, st.Push(copies, "app", "v1", image))
	reg.Bucket.Write(st.BlobDir(image.Blobs[1].Digest)+"/data", strings.ToUpper(string(image.Blobs[1].Body)))

	b.Drydock("registry", "repair", "demo", "--yes").Expect(0, "Healed 1 of 1 broken tag", "fetched from "+copies.host+"/app")

	served.Pulls("app", "v1", image)
}

func TestRegistryRepairStopsARegistryThatHasNoGate(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true})
	reg.PermitStop()
	b.StartWorker(reg.Config(), "registry")
	served := &st.Store{T: t, Root: reg.Dir, Backend: st.Client{URL: "http://" + reg.Address}}
	image := served.Push("app", "v1", st.Image("image"))
	require.NoError(t, os.Truncate(served.Path(st.BlobDir(image.Blobs[1].Digest)+"/data"), 3))

	b.Drydock("registry", "repair", "demo", "--stop", "--yes").Expect(1, "It was moved to the quarantine")

	reg.Await()
	served.Pulls("app", "v1", served.Push("app", "v1", image))
}
