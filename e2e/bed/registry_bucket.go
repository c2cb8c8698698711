//go:build e2e

package bed

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

// Keys says where a registry finds the keys of its bucket. They are always in the Secret "s3".
type Keys string

const (
	// KeysAsInChart has the variables and references that twuni/docker-registry writes for "storage: s3".
	KeysAsInChart Keys = "chart"
	// KeysInConfig has all settings, with the keys, in the configuration file.
	KeysInConfig Keys = "config"
	// KeysInEnvFrom has the AWS SDK's variables in envFrom, and a bucket with TLS whose authority is in AWS_CA_BUNDLE.
	KeysInEnvFrom Keys = "envFrom"
	// KeysInProfile has the AWS SDK's credentials file.
	KeysInProfile Keys = "profile"
)

// keySources has, for each kind of Keys, what the registry's container gains.
var keySources = map[Keys]string{
	KeysAsInChart: `env: [
		{name: REGISTRY_STORAGE_S3_ACCESSKEY, valueFrom: {secretKeyRef: {name: s3, key: s3AccessKey}}},
		{name: REGISTRY_STORAGE_S3_SECRETKEY, valueFrom: {secretKeyRef: {name: s3, key: s3SecretKey}}}]`,
	KeysInEnvFrom: `envFrom: [{secretRef: {name: s3}}], env: [{name: AWS_CA_BUNDLE, value: /s3/ca.crt}],
		volumeMounts: [{name: s3, mountPath: /s3}]`,
	KeysInProfile: `env: [{name: AWS_SHARED_CREDENTIALS_FILE, value: /s3/credentials}], volumeMounts: [{name: s3, mountPath: /s3}]`,
}

// Bucket is a registry's root in SeaweedFS or a stand-in, at an endpoint that pods can reach.
type Bucket struct {
	*storetest.Bucket
	Endpoint string

	registry *Registry
	scan     atomic.Pointer[heldScan]
}

type heldScan struct {
	arrive            func()
	arrived, released chan struct{}
}

// ServeOnNode starts a server that pods and the API server can reach. It uses TLS if it is given a certificate.
func (b *Bed) ServeOnNode(handler http.Handler, certificate *storetest.Certificate) (address string) {
	b.T.Helper()
	listener, err := net.Listen("tcp", NodeIP+":0")
	require.NoError(b.T, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
	if certificate == nil {
		server.Start()
	} else {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate.Pair}}
		server.StartTLS()
	}
	b.T.Cleanup(func() { _ = server.Config.Close() }) // Unlike server.Close, this does not wait for the pods' requests.
	return server.URL
}

// useBucket replaces a registry's volume with a bucket.
func (r *Registry) useBucket(spec *corev1.PodSpec, options RegistryOptions) {
	t := r.b.T
	t.Helper()
	newBucket := storetest.SeaweedBucket
	if options.StandIn {
		newBucket = storetest.NewBucket
	}
	r.Bucket = &Bucket{Bucket: newBucket(t), registry: r}
	secret := map[string]string{
		// A Secret that was made with echo ends in a newline, which the registry drops when it parses the value as YAML.
		"s3AccessKey": storetest.AccessKey, "s3SecretKey": storetest.SecretKey + "\n",
		"credentials": fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n",
			storetest.AccessKey, storetest.SecretKey),
	}
	var certificate *storetest.Certificate
	if options.Bucket == KeysInEnvFrom {
		certificate = new(storetest.NewCertificate(t, NodeIP))
		secret = map[string]string{
			"AWS_ACCESS_KEY_ID": storetest.AccessKey, "AWS_SECRET_ACCESS_KEY": storetest.SecretKey, "ca.crt": string(certificate.PEM),
		}
	}
	r.Bucket.Endpoint = r.b.ServeOnNode(r.Bucket.front(), certificate)

	c := &spec.Containers[0]
	spec.Volumes[0] = corev1.Volume{Name: "s3", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "s3"}}}
	var added corev1.Container
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+keySources[options.Bucket]+"}"), &added))
	c.Env = append(append(c.Env, added.Env...), corev1.EnvVar{Name: "AWS_EC2_METADATA_DISABLED", Value: "true"})
	c.EnvFrom, c.VolumeMounts = added.EnvFrom, append(c.VolumeMounts[1:], added.VolumeMounts...)

	var section string
	for _, setting := range [][2]string{
		{"region", "us-east-1"}, {"bucket", r.Bucket.Name}, {"regionendpoint", r.Bucket.Endpoint},
		{"rootdirectory", "/" + r.Bucket.Prefix}, {"forcepathstyle", "true"},
	} {
		if options.Bucket == KeysInConfig {
			section += fmt.Sprintf("%s: %q, ", setting[0], setting[1])
		} else {
			c.Env = append(c.Env, corev1.EnvVar{Name: "REGISTRY_STORAGE_S3_" + strings.ToUpper(setting[0]), Value: setting[1]})
		}
	}
	if options.Bucket == KeysInConfig {
		section = fmt.Sprintf("s3: {%saccesskey: %s, secretkey: %s}, ", section, storetest.AccessKey, storetest.SecretKey)
		spec.Volumes[1].VolumeSource = spec.Volumes[0].VolumeSource
	}
	// The tests' client does not follow a redirect to a private address, so the registry serves the blobs itself.
	section += "redirect: {disable: true}, "
	secret["config.yml"] = strings.Replace(registryConfig, "filesystem: {rootdirectory: /var/lib/registry}, ", section, 1) + options.Config
	r.b.applyData("Secret", "s3", "stringData", secret)
	if options.Bucket != KeysInConfig {
		r.b.applyData("ConfigMap", r.Name, "data", map[string]string{"config.yml": secret["config.yml"]})
	}
}

func (b *Bed) applyData(kind, name, field string, data map[string]string) {
	b.T.Helper()
	text, err := yaml.Marshal(map[string]map[string]string{field: data})
	require.NoError(b.T, err)
	b.Apply(fmt.Sprintf("apiVersion: v1\nkind: %s\nmetadata: {name: %s}\n%s", kind, name, text))
}

// front forwards requests with their Host header, which is part of their signature.
func (b *Bucket) front() http.Handler {
	target, err := url.Parse(b.Proxy().URL)
	require.NoError(b.T, err)
	proxy := &httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0), Transport: &http.Transport{MaxIdleConnsPerHost: 100},
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = target.Scheme, target.Host },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Of the programs with version 2 of the SDK, only an executor lists the blobs.
		scans := strings.Contains(r.UserAgent(), "aws-sdk-go-v2") && strings.Contains(r.URL.Query().Get("prefix"), "/v2/blobs")
		if held := b.scan.Load(); held != nil && scans {
			held.arrive()
			select {
			case <-held.released:
			case <-r.Context().Done():
			}
		}
		proxy.ServeHTTP(w, r)
	})
}

// HoldScan makes executors wait when they list the blobs, until release is called. reached waits until one does.
func (b *Bucket) HoldScan() (reached, release func()) {
	held := &heldScan{arrived: make(chan struct{}), released: make(chan struct{})}
	held.arrive = sync.OnceFunc(func() { close(held.arrived) })
	b.scan.Store(held)
	return func() {
		b.T.Helper()
		select {
		case <-held.arrived:
		case <-time.After(patience):
			b.T.Fatal("no executor has listed the blobs")
		}
	}, func() { close(held.released) }
}

// Old stores an image under a tag as if it had been pushed this long ago. A real push would leave a fresh claim.
func (b *Bucket) Old(age time.Duration, repository, tag string, image storetest.Content) {
	b.T.Helper()
	(&storetest.Store{Backend: b.At(time.Now().Add(-age)), T: b.T}).Push(repository, tag, image)
}

// Garbage stores two old images under one tag, and returns the overwritten one.
func (b *Bucket) Garbage(repository string) storetest.Content {
	b.T.Helper()
	garbage := storetest.Image("overwritten in " + repository)
	b.Old(49*time.Hour, repository, "old", garbage)
	b.Old(48*time.Hour, repository, "old", storetest.Image("current in "+repository))
	return garbage
}

// Served returns the store as clients see it through the registry's Service.
func (b *Bucket) Served() *storetest.Store {
	return &storetest.Store{Backend: storetest.Client{URL: "http://" + b.registry.Address}, T: b.T}
}

// KeysNeverRevealed searches for the keys in every history, the workers' logs, the ledger, the namespace's objects other
// than Secrets, and the logs of its pods. Call it while an operation still has its Job and its anchor.
func (b *Bucket) KeysNeverRevealed() {
	b.T.Helper()
	bed := b.registry.b
	places := map[string]string{"the objects": bed.Kubectl("get", "deployments,jobs,pods,configmaps,leases,events", "--output", "yaml")}
	require.Contains(b.T, places["the objects"], "operation.json", "no operation has an anchor")
	for _, pod := range bed.Pods("") {
		places["the log of "+pod.Name] = bed.Kubectl("logs", pod.Name, "--all-containers")
	}
	require.FileExists(b.T, filepath.Join(bed.Dir, "drydock.db"))
	for _, key := range []string{storetest.SecretKey, storetest.AccessKey} {
		bed.NeverRevealed(key)
		for place, text := range places {
			require.False(b.T, strings.Contains(text, key), "%s is in %s", key, place)
		}
	}
}
