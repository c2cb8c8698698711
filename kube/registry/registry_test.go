package registry

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

const volumes = `
volumes:
- {name: data, persistentVolumeClaim: {claimName: images}}
- {name: scratch, emptyDir: {}}
- {name: files, configMap: {name: files}}
- {name: renamed, secret: {secretName: private, items: [{key: registry, path: config.yml}]}}
- {name: projected, projected: {sources: [{secret: {name: absent, optional: true}}, {configMap: {name: files}}]}}
`

// read reads a pod that has these containers and the volumes above.
func read(t *testing.T, containers string) (*Registry, error) {
	t.Helper()
	var spec corev1.PodSpec
	require.NoError(t, yaml.UnmarshalStrict([]byte("containers: ["+containers+"]"+volumes), &spec))
	in := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "ns", Name: name} }
	client := fake.NewClientset(
		&corev1.ConfigMap{ObjectMeta: in("files"), Data: map[string]string{
			"config.yml": "storage: {filesystem: {rootdirectory: /data/store}, cache: {blobdescriptor: inmemory}}\nhttp:\n  addr: :8080",
			"s3.yml":     "storage: {filesystem: {}, s3: {bucket: b}}\nhttp: {addr: ':5000'}",
			"memory.yml": "storage: inmemory\nhttp: {addr: ':5000'}",
			"mirror.yml": "proxy: {remoteurl: 'https://example.test'}\nhttp: {addr: ':5000'}",
			"broken.yml": "password: hunter2: [",
		}},
		&corev1.ConfigMap{ObjectMeta: in("env"), Data: map[string]string{"HTTP_ADDR": ":7000", "STORAGE_FILESYSTEM_ROOTDIRECTORY": "/data/env"}},
		&corev1.Secret{ObjectMeta: in("private"), Data: map[string][]byte{
			"registry": []byte("storage: {filesystem: {rootdirectory: /data}}\nhttp: {addr: ':443'}"), "root": []byte("/data/secret"),
		}},
	)
	return NewReader(client, "ns").Read(t.Context(), "pod ns/p", &spec, "")
}

func TestReadsEveryWayToConfigureARegistry(t *testing.T) {
	const data, root = "{name: data, mountPath: /data}", "{name: REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY"
	for name, c := range map[string]struct{ containers, dir, addr string }{
		"the official image's defaults": {"{volumeMounts: [{name: data, mountPath: /var/lib/registry/}]}", "/", ":5000"},
		"a sub-path":                    {"{volumeMounts: [{name: data, mountPath: /var/lib/registry, subPath: a/b}]}", "/a/b", ":5000"},
		"variables": {
			"{env: [" + root + ", value: /data/x/}, {name: REGISTRY_HTTP_ADDR, value: '0.0.0.0:80'}], volumeMounts: [" + data + "]}",
			"/x", "0.0.0.0:80",
		},
		"an IPv6 address": {
			"{env: [" + root + `, value: /data}, {name: REGISTRY_HTTP_ADDR, value: '"[::]:80"'}], volumeMounts: [` + data + "]}", "/", "[::]:80",
		},
		"envFrom with a prefix": {"{envFrom: [{prefix: REGISTRY_, configMapRef: {name: env}}], volumeMounts: [" + data + "]}", "/env", ":7000"},
		"env over envFrom": {
			"{envFrom: [{prefix: REGISTRY_, configMapRef: {name: env}}], env: [" + root +
				", value: /data/won}], volumeMounts: [" + data + "]}", "/won", ":7000",
		},
		"the last of two": {"{env: [" + root + ", value: /data/a}, " + root + ", value: /data/b}], volumeMounts: [" + data + "]}", "/b", ":5000"},
		"a Secret's key": {
			"{env: [" + root + ", valueFrom: {secretKeyRef: {name: private, key: root}}}], volumeMounts: [" + data + "]}", "/secret", ":5000",
		},
		"an expanded variable": {"{env: [{name: D, value: /data}, " + root + ", value: $(D)/y}], volumeMounts: [" + data + "]}", "/y", ":5000"},
		"a whole section in a variable": {
			"{env: [{name: REGISTRY_STORAGE, value: '{filesystem: {rootdirectory: /data/z}}'}], volumeMounts: [" + data + "]}", "/z", ":5000",
		},
		"2.8's file": {
			"{image: 'registry:2.8.3', volumeMounts: [" + data + ", {name: files, mountPath: /etc/docker/registry}]}", "/store", ":8080",
		},
		"3.x's file, by sub-path": {
			"{image: registry, volumeMounts: [" + data + ", {name: files, mountPath: /etc/distribution/config.yml, subPath: config.yml}]}",
			"/store", ":8080",
		},
		"2.8's file, which 3.x ignores": {
			"{image: 'registry:3', volumeMounts: [{name: data, mountPath: /var/lib/registry}, {name: files, mountPath: " +
				"/etc/docker/registry}]}", "/", ":5000",
		},
		"a Secret's renamed item": {
			"{command: [/bin/registry, serve, /c/config.yml], volumeMounts: [" + data + ", {name: renamed, mountPath: /c}]}", "/", ":443",
		},
		"a projected file": {"{args: [/c/config.yml], volumeMounts: [" + data + ", {name: projected, mountPath: /c}]}", "/store", ":8080"},
		"a file named by a variable": {
			"{args: [serve], env: [{name: REGISTRY_CONFIGURATION_PATH, value: /c/config.yml}], volumeMounts: [" +
				data + ", {name: files, mountPath: /c}]}", "/store", ":8080",
		},
		"a variable over the file": {
			"{args: [/c/config.yml], env: [" + root + ", value: /data/v}], volumeMounts: [" + data + ", {name: files, mountPath: /c}]}", "/v", ":8080",
		},
		"beside another container": {
			"{name: ui, image: registry-ui}, {name: r, image: 'registry:2', volumeMounts: [{name: data, mountPath: /var/lib/registry}]}", "/", ":5000",
		},
		"with a Secret it need not read": {
			"{env: [{name: REGISTRY_HTTP_SECRET, valueFrom: {secretKeyRef: {name: absent, key: k}}}], volumeMounts: [{name: " +
				"data, mountPath: /var/lib/registry}]}", "/", ":5000",
		},
	} {
		t.Run(name, func(t *testing.T) {
			registry, err := read(t, c.containers)
			require.NoError(t, err)
			assert.Equal(t, store.Location{Claim: "images", Dir: c.dir}, registry.Store)
			assert.Equal(t, c.addr, registry.Addr)
		})
	}
}

func TestReadsTLS(t *testing.T) {
	registry, err := read(t, `{volumeMounts: [{name: data, mountPath: /var/lib/registry}], env: [
		{name: REGISTRY_HTTP_TLS_CERTIFICATE, value: /tls/c}, {name: REGISTRY_HTTP_TLS_KEY, value: /tls/k},
		{name: REGISTRY_HTTP_TLS_CLIENTCAS_0, value: /tls/a}, {name: REGISTRY_HTTP_TLS_CLIENTCAS_1, value: /tls/b}]}`)
	require.NoError(t, err)
	assert.Equal(t, TLS{Certificate: "/tls/c", Key: "/tls/k", ClientCAs: []string{"/tls/a", "/tls/b"}}, registry.TLS)
}

func TestRefusesWhatItCannotCollectOrKnow(t *testing.T) {
	const mounts = "volumeMounts: [{name: data, mountPath: /var/lib/registry}, {name: files, mountPath: /c}, {name: scratch, mountPath: /tmp}]}"
	for containers, want := range map[string]string{
		"{args: [/c/s3.yml], " + mounts:                                                                   "have both storage.filesystem and storage.s3",
		"{args: [/c/memory.yml], " + mounts:                                                               "storage driver is inmemory",
		"{env: [{name: REGISTRY_STORAGE, value: gcs}], " + mounts:                                         "storage driver is gcs",
		"{args: [/c/mirror.yml], " + mounts:                                                               "pull-through cache",
		"{env: [{name: REGISTRY_PROXY_REMOTEURL, value: 'https://example.test'}], " + mounts:              "pull-through cache",
		"{env: [{name: REGISTRY_HTTP_TLS_LETSENCRYPT_CACHEFILE, value: /tmp/le}], " + mounts:              "Let's Encrypt",
		"{env: [{name: REGISTRY_HTTP_NET, value: unix}], " + mounts:                                       "unix socket",
		"{args: [/c/broken.yml], " + mounts:                                                               "not a YAML mapping",
		"{args: [/tmp/made.yml], " + mounts:                                                               "on volume scratch, where it cannot be read",
		"{command: [sh, -c, registry serve /c/config.yml], " + mounts:                                     "a script starts the registry",
		"{ports: [{containerPort: 8080}], " + mounts:                                                      "declares no port 5000",
		"{envFrom: [{secretRef: {name: absent}}], " + mounts:                                              "Secret ns/absent does not exist",
		"{env: [{name: REGISTRY_HTTP_ADDR, value: '$(IP):5000'}], " + mounts:                              "refer to $(IP)",
		"{env: [{name: REGISTRY_HTTP_ADDR, valueFrom: {fieldRef: {fieldPath: status.podIP}}}], " + mounts: "known only inside each pod",
		"{env: [{name: REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY, value: /tmp/r}], " + mounts:             "not on a PersistentVolumeClaim",
		"{volumeMounts: [{name: data, mountPath: /var/lib/registry-data}]}":                               "nothing is mounted at /var/lib/registry",
		"{volumeMounts: [{name: data, mountPath: /var/lib/registry, subPathExpr: $(POD)}]}":               "subPathExpr",
		"{volumeMounts: [{name: data, mountPath: /var/lib/registry}, {name: scratch, mountPath: " +
			"/var/lib/registry/docker/registry/v2/blobs}]}": "a mount of its own",
		"{name: a}, {name: b}": "which of the containers a, b",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := read(t, containers)
			require.ErrorContains(t, err, want)
			assert.Equal(t, api.CauseRefused, api.CauseOf(err))
			assert.Contains(t, err.Error(), "pod ns/p: ")
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}
