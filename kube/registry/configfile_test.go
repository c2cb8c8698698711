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
)

const (
	plainConfig  = "version: 0.1\nstorage: {filesystem: {rootdirectory: /var/lib/registry}}\nhttp: {addr: ':5000'}\n"
	secureConfig = "version: 0.1\nstorage: {filesystem: {rootdirectory: /var/lib/registry}}\n" +
		"http: {addr: ':5000', tls: {certificate: /c, key: /k}}\n"
	storeMount = "{name: data, mountPath: /var/lib/registry}"
)

// pod parses a pod spec, and returns it with a Reader. It adds the volumes data and scratch, and one ConfigMap volume
// for each of the named sets of files.
func pod(t *testing.T, text string, configMaps map[string]map[string]string) (*Reader, *corev1.PodSpec) {
	t.Helper()
	var spec corev1.PodSpec
	text += "\nvolumes: [{name: data, persistentVolumeClaim: {claimName: images}}, {name: scratch, emptyDir: {}}]"
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &spec))
	client := fake.NewClientset()
	for name, files := range configMaps {
		require.NoError(t, client.Tracker().Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Data: files}))
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{ConfigMap: source}})
	}
	return NewReader(client, "ns"), &spec
}

func readMounting(t *testing.T, container, mounts string) (*Registry, error) {
	t.Helper()
	reader, spec := pod(t, "containers: [{"+container+", volumeMounts: ["+storeMount+", "+mounts+"]}]", map[string]map[string]string{
		"secure": {"config.yml": secureConfig}, "plain": {"config.yml": plainConfig}, "odd": {"registry.conf": secureConfig},
		"spare": {"config.yml": secureConfig, "old.yml": plainConfig}, "other": {"ca.crt": "text", "app.yml": "version: 3\nstorage: big"},
	})
	return reader.Read(t.Context(), "pod ns/p", spec, "")
}

func TestFindsTheFileThatAnImageReads(t *testing.T) {
	const suse, own = "image: 'registry.suse.com/suse/registry:2.8'", "image: 'example.test/team/store:7'"
	const variable = ", env: [{name: REGISTRY_CONFIGURATION_PATH, value: /conf/config.yml}]"
	for name, c := range map[string]struct {
		container, mounts string
		// file is "" if the registry reads the file inside its image.
		file    string
		guessed bool
	}{
		"SUSE's directory":         {suse, "{name: secure, mountPath: /etc/registry}", "/etc/registry/config.yml", true},
		"SUSE's file":              {suse, "{name: secure, mountPath: /etc/registry/config.yml, subPath: config.yml}", "/etc/registry/config.yml", true},
		"any place and name":       {own, "{name: odd, mountPath: /opt/x}, {name: other, mountPath: /opt/y}", "/opt/x/registry.conf", true},
		"an entrypoint of its own": {"image: 'registry:3', command: [/start.sh]", "{name: secure, mountPath: /conf}", "/conf/config.yml", true},
		"the variable":             {own + variable, "{name: spare, mountPath: /conf}", "/conf/config.yml", true},
		"a flag":                   {own + ", args: [--config=/conf/config.yml]", "{name: secure, mountPath: /conf}", "/conf/config.yml", false},
		"a relative name":          {own + ", args: [serve, config.yml]", "{name: secure, mountPath: /app}", "/app/config.yml", true},
		"beside a spare copy":      {own, "{name: spare, mountPath: /etc/registry}", "/etc/registry/config.yml", true},
		"the same file twice": {
			own, "{name: secure, mountPath: /etc/distribution}, {name: secure, mountPath: /etc/registry}", "/etc/distribution/config.yml", true,
		},
		"a copy of the official image": {
			"image: 'example.test/registry:3'", "{name: secure, mountPath: /etc/distribution}, {name: plain, mountPath: " +
				"/etc/docker/registry}", "/etc/distribution/config.yml", true,
		},
		"only certificates":            {own, "{name: other, mountPath: /etc/registry}", "", true},
		"a named file in the image":    {own + ", args: [serve, /opt/config.yml]", "{name: other, mountPath: /certs}", "", true},
		"the official image":           {"image: 'docker.io/library/registry:2'", "{name: secure, mountPath: /etc/registry}", "", false},
		"the official one's arguments": {"image: 'registry:3'" + variable, "{name: secure, mountPath: /conf}", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			registry, err := readMounting(t, c.container, c.mounts)
			require.NoError(t, err)
			assert.Equal(t, c.guessed, registry.Guessed)
			require.Equal(t, c.file == "", registry.Assumed)
			if c.file != "" {
				assert.Equal(t, c.file, registry.File)
				assert.Equal(t, "/c", registry.TLS.Certificate)
			}
		})
	}
}

func TestRefusesToChooseAmongFiles(t *testing.T) {
	const own = "image: 'example.test/team/store:7'"
	for want, c := range map[string]struct{ container, mounts string }{
		"may read /a/config.yml or /b/config.yml": {own, "{name: secure, mountPath: /a}, {name: plain, mountPath: /b}"},
		"may read /a/config.yml or /a/old.yml":    {own, "{name: spare, mountPath: /a}"},
		"may read /etc/docker/registry/config.yml or /etc/registry/config.": {
			"image: 'suse/registry:2.8'", "{name: secure, mountPath: /etc/registry}, {name: plain, mountPath: /etc/docker/registry}",
		},
		"may read /opt/c.yml or /a/config.yml": {
			own + ", env: [{name: REGISTRY_CONFIGURATION_PATH, value: /opt/c.yml}]", "{name: secure, mountPath: /a}",
		},
		"on volume scratch, where it cannot be read": {own, "{name: scratch, mountPath: /etc/registry}"},
	} {
		_, err := readMounting(t, c.container, c.mounts)
		if assert.ErrorContains(t, err, want) {
			assert.Equal(t, api.CauseRefused, api.CauseOf(err))
		}
	}
}
