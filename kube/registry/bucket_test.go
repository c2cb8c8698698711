package registry

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
)

// inBucket is a registry whose mounted file has these storage.s3 settings and more top-level YAML. container is more YAML
// for its container, and mounts more of its mounts.
type inBucket struct{ image, s3, config, container, mounts string }

func (b inBucket) pod(t *testing.T) (*corev1.PodSpec, *fake.Clientset) {
	t.Helper()
	var spec corev1.PodSpec
	require.NoError(t,
		yaml.UnmarshalStrict([]byte(`{volumes: [{name: config, secret: {secretName: config}}, {name: keys, secret: {secretName: keys}}, {name: scratch, emptyDir: {}}],
		containers: [{name: registry, image: "`+b.image+
			`", args: [serve, /c/config.yml], volumeMounts: [{name: config, mountPath: /c}, `+b.mounts+`], `+b.container+`}]}`), &spec))
	secret := func(name string, pairs ...string) *corev1.Secret {
		s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Data: map[string][]byte{}}
		for i := 0; i < len(pairs); i += 2 {
			s.Data[pairs[i]] = []byte(pairs[i+1])
		}
		return s
	}
	return &spec, fake.NewSimpleClientset(
		secret("config", "config.yml", "version: 0.1\nhttp: {addr: ':5000'}\nstorage: {s3: {bucket: b, "+b.s3+"}}\n"+b.config),
		secret("keys", "AWS_ACCESS_KEY_ID", "hunter2-id", "AWS_SECRET_ACCESS_KEY",
			"hunter2", "AWS_ENDPOINT_URL", "http://other.test", "OTHER", "hunter2"),
	)
}

func (b inBucket) read(t *testing.T) (*Registry, Access, error) {
	t.Helper()
	spec, client := b.pod(t)
	registry, err := NewReader(client, "ns").Read(t.Context(), "pod ns/p", spec, "")
	if err != nil {
		return nil, Access{}, err
	}
	access, err := registry.BucketAccess(spec)
	return registry, access, err
}

func TestReadsABucketsSettingsAsEachVersionDoes(t *testing.T) {
	const endpoint = "regionendpoint: s3.test"
	for root, b := range map[string]inBucket{
		"s3://b?region=eu-west-1": {s3: "region: eu-west-1, rootdirectory: /"},
		"s3://b/a/b?regionendpoint=s3.test": {
			image: "registry:2.8.3", s3: endpoint + ", rootdirectory: /a/b/, forcepathstyle: false, usedualstack: true",
		},
		"s3://b?forcepathstyle=false&regionendpoint=s3.test": {image: "mirror.test/registry:3.0.0", s3: endpoint},
		"s3://b?forcepathstyle=true&usefipsendpoint=true":    {image: "registry:3", s3: "forcepathstyle: 'true', usefipsendpoint: true"},
		"s3://b?regionendpoint=s3.test&secure=false":         {image: "own/hub:3", s3: endpoint + ", secure: false"},
		"s3://b?encrypt=true&keyid=k&skipverify=true":        {s3: "encrypt: true, keyid: k, skipverify: true, accesskey: hunter2, secretkey: hunter2"},
		"s3://20240101/2024":                                 {s3: "rootdirectory: 2024", container: "env: [{name: REGISTRY_STORAGE_S3_BUCKET, value: '20240101'}]"},
		"s3://whole": {
			s3: "rootdirectory: /gone", container: "env: [{name: REGISTRY_STORAGE, value: s3aws}, {name: REGISTRY_STORAGE_S3AWS_BUCKET, value: whole}]",
		},
		"s3://b/cdn": {s3: "rootdirectory: cdn", config: "middleware: {storage: [{name: cloudfront}, {name: redirect}]}"},
	} {
		registry, _, err := b.read(t)
		require.NoError(t, err, root)
		assert.Equal(t, root, registry.Root)
	}
}

func TestRefusesABucketThatCannotBeUsedSafely(t *testing.T) {
	for want, b := range map[string]inBucket{
		"name no bucket":                 {container: "env: [{name: REGISTRY_STORAGE, value: s3}]"},
		`storage middleware "shard"`:     {config: "middleware: {storage: [{name: redirect}, {name: shard}]}"},
		`storage middleware "crypt"`:     {container: "env: [{name: REGISTRY_MIDDLEWARE_STORAGE_0_NAME, value: crypt}]"},
		"v4auth":                         {s3: "v4auth: false"},
		"secure must be true or false":   {s3: "secure: maybe"},
		"has an empty part":              {s3: "rootdirectory: a//b"},
		"inside its own pod":             {s3: "regionendpoint: 'localhost:9000'"},
		"a URL without credentials":      {s3: "regionendpoint: 'https://me:hunter2@s3.test'"},
		"variable AWS_SECRET_ACCESS_KEY": {container: "env: [{name: AWS_SECRET_ACCESS_KEY, value: hunter2}]"},
		"variable REGISTRY_STORAGE_S3 of": {
			container: "env: [{name: REGISTRY_STORAGE_S3, value: '{bucket: b, accesskey: a, secretkey: hunter2}'}]",
		},
		"variable HTTPS_PROXY": {
			container: "envFrom: [{secretRef: {name: keys}}], env: [{name: HTTPS_PROXY, value: 'http://me:$(OTHER)@proxy.test'}]",
		},
		"AWS profile /vault/credentials may": {
			container: "env: [{name: AWS_SHARED_CREDENTIALS_FILE, value: /vault/credentials}]", mounts: "{name: scratch, mountPath: /vault}",
		},
	} {
		_, _, err := b.read(t)
		require.ErrorContains(t, err, want)
		assert.Equal(t, api.CauseRefused, api.CauseOf(err), want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := read(t, "{image: own/hub, env: [{name: REGISTRY_STORAGE_S3_BUCKET, value: b}]}")
	require.ErrorContains(t, err, "settings that Drydock cannot read")
}

func TestFindsABucketsRegistryBesideAnotherContainer(t *testing.T) {
	registry, err := read(t,
		"{name: ui, image: registry-ui}, {name: r, image: 'registry:3', env: [{name: REGISTRY_STORAGE, value: '{s3: {bucket: b}}'}]}")
	require.NoError(t, err)
	require.Equal(t, "r", registry.Container.Name)
}

func TestABucketsCredentialsArePassedOnlyByReference(t *testing.T) {
	const all, keys = "envFrom: [{secretRef: {name: keys}}]", "{name: keys, mountPath: "
	for want, b := range map[string]inBucket{
		"": {},
		"AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY": {container: all},
		"DRYDOCK_REGISTRY_CONFIG /c":              {s3: "accesskey: hunter2, secretkey: hunter2", container: all},
		"DRYDOCK_REGISTRY_CONFIG REGISTRY_STORAGE_S3_SECRETKEY /c": {
			s3: "accesskey: hunter2", container: all + ", env: [{name: REGISTRY_STORAGE_S3_SECRETKEY, value: $(OTHER)}]",
		},
		"AWS_SHARED_CREDENTIALS_FILE AWS_IGNORE_CONFIGURED_ENDPOINT_URLS /root/.aws/credentials": {
			mounts: keys + "/root/.aws/credentials, subPath: OTHER}",
		},
		"AWS_ROLE_ARN AWS_WEB_IDENTITY_TOKEN_FILE /token": {
			container: "env: [{name: AWS_ROLE_ARN, value: r}, {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /token/t}]", mounts: keys + "/token}",
		},
		"AWS_CA_BUNDLE AWS_EC2_METADATA_DISABLED /ca /etc/ssl/certs/own.pem": {
			container: "env: [{name: AWS_CA_BUNDLE, value: /ca/ca.pem}, {name: SSL_CERT_FILE, value: /in/image}, {name: " +
				"AWS_EC2_METADATA_DISABLED, value: 'true'}]",
			mounts: keys + "/ca}, " + keys + "/etc/ssl/certs/own.pem, subPath: OTHER}",
		},
	} {
		_, access, err := b.read(t)
		require.NoError(t, err, want)
		var got []string
		for _, v := range access.Env {
			got = append(got, v.Name)
		}
		for _, m := range access.Mounts {
			got = append(got, m.MountPath)
			assert.True(t, m.ReadOnly)
			assert.NotZero(t, sourceNamed(&corev1.PodSpec{Volumes: access.Volumes}, m.Name))
		}
		assert.Equal(t, want, strings.Join(got, " "))
		text, err := yaml.Marshal(access)
		require.NoError(t, err)
		assert.NotContains(t, string(text), "hunter2")
	}
}

func TestAdoptsTheKeysThatTheRegistryWouldUse(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.yml")
	require.NoError(t, os.WriteFile(file, []byte("storage: {s3: {accesskey: 12345678901234567891, secretkey: overridden}}"), 0o600))
	for name, value := range map[string]string{
		envKeysFile: file, "REGISTRY_STORAGE_S3_SECRETKEY": "secret\n", "AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "",
		"KUBERNETES_SERVICE_HOST": "api.test", "NO_PROXY": "s3.test",
	} {
		t.Setenv(name, value)
	}
	require.NoError(t, AdoptAccess())
	assert.Equal(t, "12345678901234567891", os.Getenv("AWS_ACCESS_KEY_ID"))
	assert.Equal(t, "secret", os.Getenv("AWS_SECRET_ACCESS_KEY"))
	assert.Equal(t, "s3.test,api.test", os.Getenv("NO_PROXY"))
}

func TestABucketsUsersAreFoundByTheirSettings(t *testing.T) {
	location := store.Location{Bucket: "b", Dir: "images", Endpoint: "s3.test"}
	const same = "rootdirectory: /images/"
	for name, c := range map[string]struct {
		inBucket
		uses bool
	}{
		"the same file":               {inBucket{s3: same}, true},
		"another name for the server": {inBucket{s3: same + ", regionendpoint: s3.ns.svc"}, true},
		"a script":                    {inBucket{s3: same, container: "command: [sh, -c, registry garbage-collect /c/config.yml]"}, true},
		"a variable":                  {inBucket{container: "env: [{name: REGISTRY_STORAGE_S3_ROOTDIRECTORY, value: images}]"}, true},
		"another prefix":              {inBucket{s3: same, container: "env: [{name: REGISTRY_STORAGE_S3_ROOTDIRECTORY, value: /images/2}]"}, false},
		"a missing Secret":            {inBucket{container: "envFrom: [{secretRef: {name: absent}}]"}, false},
		"a dry run's executor":        {inBucket{s3: same, container: "command: [" + kube.Program + "]"}, false},
		"a short-lived reader":        {inBucket{s3: same, container: "command: ['" + strings.Join(LookCommand, "', '") + "']"}, false},
	} {
		spec, client := c.pod(t)
		users, err := VolumeOf(location, "ns", "").Users(t.Context(), &kube.Cluster{Interface: client}, spec)
		require.NoError(t, err, name)
		assert.Equal(t, c.uses, len(users) > 0, name)
	}

	spec, client := inBucket{s3: same}.pod(t)
	client.PrependReactor("get", "secrets", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, errors.New("timeout")
	})
	_, err := VolumeOf(location, "ns", "").Users(t.Context(), &kube.Cluster{Interface: client}, spec)
	require.ErrorContains(t, err, "timeout", "a file that cannot be read was taken for no writer's")
}
