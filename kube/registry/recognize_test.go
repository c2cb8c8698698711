package registry

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestDistributionIsRecognizedAndOtherRegistriesAreNot(t *testing.T) {
	for container, want := range map[string]bool{
		`image: "registry:2"`:                                                     true,
		`image: "127.0.0.1:31999/library/registry:3.0.0"`:                         true,
		`image: "example.com/distribution/distribution@sha256:00"`:                true,
		`image: goharbor/registry-photon`:                                         true,
		`image: cng/gitlab-container-registry`:                                    true,
		`image: own, command: [/bin/registry, serve, /c.yml]`:                     true,
		`image: own, env: [{name: REGISTRY_STORAGE_S3_BUCKET}]`:                   true,
		`image: own, volumeMounts: [{name: c, mountPath: /etc/docker/registry/}]`: true,

		`image: "registry.example.com/app:1"`:                      false,
		`image: "example.com/registry/app:1"`:                      false,
		`image: cp-schema-registry`:                                false,
		`image: docker-registry-ui, env: [{name: REGISTRY_URL}]`:   false,
		`image: kube-registry-proxy, env: [{name: REGISTRY_HOST}]`: false,
		`image: catalog, command: [opm, registry, serve]`:          false,
		`image: dind, volumeMounts: [{mountPath: /etc/docker}]`:    false,
	} {
		var spec corev1.PodSpec
		require.NoError(t, yaml.UnmarshalStrict([]byte("containers: [{image: proxy}, {"+container+"}]"), &spec))
		assert.Equal(t, want, Recognize(&spec), container)
	}
}
