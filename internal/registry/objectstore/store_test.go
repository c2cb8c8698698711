package objectstore_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/internal/registry/gate"
	"github.com/drydock-ops/drydock/internal/registry/store"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestBadRootIsNamedWithoutItsSecrets(t *testing.T) {
	for root, want := range map[string]string{
		"s3://":                     "must look like s3://BUCKET",
		"s3://key:hunter2@images":   "AWS_SECRET_ACCESS_KEY",
		"s3://key:hunter2/x@images": "must look like s3://BUCKET",
		"s3://minio:9000/images":    "AWS_ENDPOINT_URL",
		"s3://b?secretkey=hunter2":  "AWS_SECRET_ACCESS_KEY",
		"s3://b?endpoint=x":         `unknown setting "endpoint"`,
		"s3://b?encrypt=maybe":      "true or false",
		"s3://b?regionendpoint=http://key:hunter2@127.0.0.1": "without credentials",
	} {
		_, err := tryCollect(t, root, registry.Options{})
		require.Equal(t, api.CauseBadInput, api.CauseOf(err), root)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestWrongBucketPrefixOrCredentialIsNamed(t *testing.T) {
	b, _, _ := withGarbage(t)
	for name, test := range map[string]struct {
		from, to, key, want string
		stopsGate           bool
	}{
		"the bucket":        {from: "//images", to: "//imgs", want: "the bucket imgs does not exist", stopsGate: true},
		"the access key":    {key: "other", want: "does not know the access key", stopsGate: true},
		"no credentials":    {key: "none", want: "found no credentials for s3://images/registry", stopsGate: true},
		"no prefix":         {from: "/registry", want: "there is one at s3://images/registry"},
		"a prefix too long": {from: "/registry", to: "/registry/docker/registry/v2", want: "there is one at s3://images/registry"},
		"an unknown prefix": {from: "/registry", to: "/regis", want: "s3://images/regis is not a registry's root"},
	} {
		t.Run(name, func(t *testing.T) {
			root, names := strings.Replace(b.Root, test.from, test.to, 1), b.Names("docker")
			if test.key != "" {
				t.Setenv("AWS_ACCESS_KEY_ID", strings.TrimPrefix(test.key, "none"))
			}

			_, err := tryCollect(t, root, registry.Options{})

			require.Equal(t, api.CauseRefused, api.CauseOf(err))
			require.ErrorContains(t, err, test.want)
			require.Equal(t, names, b.Names("docker"))
			if test.stopsGate {
				_, err := gate.New(gate.Config{Root: root, Upstream: &url.URL{Scheme: "http", Host: "127.0.0.1:1"}, Log: zerolog.Nop()})
				require.ErrorContains(t, err, test.want)
			}
		})
	}
}

func TestEndpointFromTheEnvironmentImpliesPathStyle(t *testing.T) {
	b, garbage, _ := withGarbage(t)
	// The SDK uses path style for an IP address in any case.
	t.Setenv("AWS_ENDPOINT_URL", strings.Replace(b.Proxy().URL, "127.0.0.1", "localhost", 1))

	collect(t, "s3://images/registry/", registry.Options{})

	b.Freed(garbage)
}

func TestRegistrysTLSAndEncryptionSettingsApply(t *testing.T) {
	t.Parallel()
	b, garbage, _ := withGarbage(t)
	proxy := b.Proxy()
	proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Call == "put" {
			assert.Equal(t, []string{"aws:kms", "key-1", "bucket-owner-full-control"}, []string{
				r.Header.Get("X-Amz-Server-Side-Encryption"), r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"),
				r.Header.Get("X-Amz-Acl"),
			})
		}
		r.Pass(w)
	})
	server := httptest.NewTLSServer(proxy)
	defer server.Close()
	b.Memory.EnableKMS()
	l := store.Root{
		Location: store.Location{Bucket: b.Name, Dir: b.Prefix, Endpoint: server.Listener.Addr().String()},
		Encrypt:  true, KeyID: "key-1", ACL: "bucket-owner-full-control",
	}
	_, err := tryCollect(t, l.String(), registry.Options{})
	require.ErrorContains(t, err, "AWS_CA_BUNDLE")

	l.SkipVerify = true
	require.Empty(t, collect(t, l.String(), registry.Options{}).Warnings)

	b.Freed(garbage)
	b.Pulls("app", "v1", st.Image("live"))
}

func TestRemovingTakesAGateAndNoOtherCollector(t *testing.T) {
	t.Parallel()
	b, garbage, _ := withGarbage(t)
	online := func(root string) error {
		_, _, err := registry.Collect(t.Context(), root, registry.Options{Confirmed: true}, nil)
		return err
	}
	b.Write(".drydock/running/gate-killed", "")
	b.Write(".drydock/running/collector-killed", "")
	b.AgeTree(".drydock/running", 4*time.Minute)
	require.ErrorContains(t, online(b.Root), "no gate is running on s3://images/registry")
	g, first := startGate(t, b, plainRegistry(b)), b.Proxy()
	before(first, call("put", notices), func() { assert.ErrorContains(t, online(b.Root), "another collection is running") })

	require.NoError(t, online(first.Root))

	b.Freed(garbage)
	g.stop()
	require.Empty(t, b.Names(".drydock/running"))
}

func TestRootWithoutAPushIsEmptyOnceAGateWasThere(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	startGate(t, b, plainRegistry(b)).stop()

	require.Zero(t, collect(t, b.Root, registry.Options{}).Removed)
}

func TestDryRunOnlyReadsAndWarnsOfVersions(t *testing.T) {
	t.Parallel()
	b, _, _ := withGarbage(t)
	b.Memory.EnableVersioning()
	b.Write(st.Repositories+"/app/_layers/", "")

	report := collect(t, b.Root, registry.Options{Request: registry.Request{DryRun: true}})

	require.Zero(t, report.Requests.Put+report.Requests.Delete)
	requireVersionsReported(t, report)
}

func TestAgesAreMeasuredByTheBucketsClock(t *testing.T) {
	t.Parallel()
	b := st.NewBucket(t)
	b.Memory.Advance(-10 * time.Minute)
	b.Push("app", "v1", st.Image("live"))
	recent := b.Push("app", "", st.Image("recent"))

	collect(t, b.Root, registry.Options{Request: registry.Request{MinAge: new(api.Duration(5 * time.Minute))}})

	b.Pulls("app", "", recent)
}

func TestIdleMultipartUploadsAreAborted(t *testing.T) {
	t.Parallel()
	b, garbage, live := withGarbage(t)
	uploads := st.Repositories + "/app/_uploads/"
	for _, id := range []string{"idle", "slow"} {
		b.Write(uploads+id+"/startedat", "2020-01-01T00:00:00Z")
	}
	for _, dir := range []string{uploads + "idle", st.Repositories + "/purged/_uploads/orphan", st.BlobDir(live.Digest)} {
		b.Memory.BeginMultipart(b.Key(dir+"/data"), "half")
	}
	b.Age(old)
	b.Memory.BeginMultipart(b.Key(uploads+"slow/data"), "half")

	report := collect(t, b.Root, registry.Options{Request: registry.Request{MinAge: new(api.Duration(time.Hour))}})

	require.Equal(t, api.Removed{Manifests: 1, Blobs: 3, Uploads: 2, Repositories: 1, Bytes: st.Size(garbage) + 8}, report.Removed)
	require.Equal(t, []string{uploads + "slow/data"}, b.Multiparts())
	b.Pulls("app", "v1", live)
}
