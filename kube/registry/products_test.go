package registry

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// configured is the end of a container's YAML. It mounts the registry's storage and the file /conf/config.yml.
const configured = "args: [serve, /conf/config.yml], volumeMounts: [" + storeMount + ", {name: conf, mountPath: /conf}]}"

func productPod(t *testing.T, spec, config string) (*Registry, error) {
	t.Helper()
	reader, parsed := pod(t, spec, map[string]map[string]string{"conf": {"config.yml": plainConfig + config}})
	return reader.Read(t.Context(), "Deployment ns/r", parsed, "")
}

func TestRefusesARegistryWhoseTruthIsInADatabase(t *testing.T) {
	const (
		harbor, openShift, gitLab = "Harbor's own garbage collection", "oc adm prune images", "GitLab's online garbage collection"
		realm                     = "auth: {htpasswd: {realm: harbor-registry-basic-realm}}"
		renamed                   = "containers: [{image: example.test/a, " + configured + "]"
	)
	for name, c := range map[string]struct{ spec, config, collector string }{
		"Harbor": {
			"containers: [{name: registry, image: 'goharbor/registry-photon:v2.13.0', " + configured +
				", {name: registryctl, image: goharbor/harbor-registryctl, " + configured + "]", "", harbor,
		},
		"Bitnami's Harbor": {"containers: [{image: 'docker.io/bitnami/harbor-registry:2'}]", "", harbor},
		"a mirror of Harbor": {
			"containers: [{image: 'example.test:5000/mirrored-goharbor-registry-photon@sha256:00', " + configured + "]", "", harbor,
		},
		"Harbor by its companion": {
			"containers: [{image: example.test/registry, " + configured + ", {name: registryctl, image: example.test/b}]", "", harbor,
		},
		"a renamed companion": {
			"containers: [{image: example.test/registry, " + configured + ", {name: b, env: [{name: JOBSERVICE_SECRET}]}]", "", harbor,
		},
		"Harbor by its program": {"containers: [{command: [sh, -c, 'exec /usr/bin/registry_DO_NOT_USE_GC serve x']}]", "", harbor},
		"Harbor by its realm":   {renamed, realm, harbor},
		"Harbor by its issuer":  {renamed, "auth: {token: {issuer: harbor-token-issuer}}", harbor},
		"a realm in a variable": {
			"containers: [{env: [{name: REGISTRY_AUTH_HTPASSWD_REALM, value: harbor-registry-basic-realm}], " + configured + "]", "", harbor,
		},
		"Harbor on S3":           {"containers: [{env: [{name: REGISTRY_STORAGE, value: s3}], " + configured + "]", realm, harbor},
		"Harbor behind a script": {"containers: [{command: [sh, -c, 'run it'], " + configured + "]", realm, harbor},
		"an unclear container":   {"containers: [{name: a, " + configured + ", {name: b, " + configured + "]", realm, harbor},

		"OpenShift's operator": {"containers: [{image: 'quay.io/openshift-release-dev/ocp-v4.0-art-dev@sha256:00', command: [sh, -c, 'a b'], " +
			"env: [{name: REGISTRY_OPENSHIFT_SERVER_ADDR, value: x}]}]", "", openShift},
		"OpenShift 3":               {"containers: [{image: 'openshift/origin-docker-registry:v3.11'}]", "", openShift},
		"OpenShift by its program":  {"containers: [{command: [/usr/bin/dockerregistry]}]", "", openShift},
		"OpenShift by its settings": {renamed, "auth: {openshift: {}}", openShift},

		"GitLab":              {renamed, "database: {enabled: true}", gitLab},
		"GitLab that prefers": {renamed, "database: {enabled: prefer}", gitLab},
		"GitLab by a variable": {
			"containers: [{env: [{name: REGISTRY_DATABASE_ENABLED, value: 'true'}], " + configured + "]", "database: {enabled: false}", gitLab,
		},
		"GitLab's chart": {"initContainers: [{volumeMounts: [{name: conf, mountPath: /config}]}]\n" +
			"containers: [{volumeMounts: [" + storeMount + ", {name: scratch, mountPath: /etc/docker/registry}]}]",
			"database:\n  enabled: true\n  password: {% file.Read \"/secret\" %}\n", gitLab},

		"Quay":     {"containers: [{image: 'registry.redhat.io/quay/quay-rhel8:v3'}]", "", "Quay's own"},
		"Mirantis": {"containers: [{image: 'registry.mirantis.com/msr/msr-registry:3.1'}]", "", "Mirantis"},
		"Gitea":    {"containers: [{image: 'gitea/gitea:1'}]", "", "cleanup rules"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := productPod(t, c.spec, c.config)
			require.ErrorContains(t, err, c.collector)
			assert.Equal(t, api.CauseRefused, api.CauseOf(err))
		})
	}
}

func TestAcceptsOrdinaryRegistriesThatResembleAProduct(t *testing.T) {
	for name, c := range map[string]struct{ spec, config string }{
		"pulled from a Harbor": {"containers: [{image: 'harbor-registry.example.test/goharbor/registry:2', " + configured + "]", ""},
		"pulled from Quay":     {"containers: [{image: 'quay.io/quay/registry:2', " + configured + "]", ""},
		"pulled from OpenShift's": {
			"containers: [{image: 'image-registry.openshift-image-registry.svc:5000/openshift/docker-registry', " + configured + "]", "",
		},
		"GitLab without its database": {
			"containers: [{image: gitlab-container-registry, " + configured + "]", "database: {enabled: false, host: db}",
		},
		"turned off by a variable": {
			"containers: [{env: [{name: REGISTRY_DATABASE_ENABLED, value: 'false'}], " + configured + "]", "database: {enabled: true}",
		},
		"with GitLab's tokens": {
			"containers: [{image: registry, " + configured + "]", "auth: {token: {issuer: gitlab-issuer, service: container_registry}}",
		},
		"beside Gitea": {"containers: [{name: git, image: gitea/gitea}, {name: r, image: registry, " + configured + "]", ""},
	} {
		_, err := productPod(t, c.spec, c.config)
		assert.NoError(t, err, name)
	}
}

func TestAProductCanBeReadForWorkThatDeletesNothing(t *testing.T) {
	reader, spec := pod(t, "containers: [{image: goharbor/registry-photon, "+configured+"]",
		map[string]map[string]string{"conf": {"config.yml": plainConfig}})
	registry, err := reader.ReadAnyProduct(t.Context(), "Deployment ns/r", spec, "")
	require.NoError(t, err)
	assert.Equal(t, store.Location{Claim: "images", Dir: "/"}, registry.Store)
}
