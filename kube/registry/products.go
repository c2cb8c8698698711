package registry

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// product describes a registry, such as Harbor, that records its images in a database. Drydock refuses to collect it,
// because judging by the disk alone would make live images look like garbage.
type product struct {
	name, collector string
	// image matches the last part of an image's repository. The host and the project are ignored, because an ordinary
	// registry's image may well be pulled from a Harbor.
	image *regexp.Regexp
	// These identify the product by a program in a container's command, by a prefix of an environment variable, or by a
	// mounted directory.
	programs, variables, directories []string
	// companion is the name of a container that only this product runs beside the registry.
	companion string
	// setting returns the key of a setting that only this product has, or "".
	setting func(settings) string
}

var products = []product{
	{
		name: "Harbor", collector: "Harbor's own garbage collection, under Administration, Clean Up",
		image:    regexp.MustCompile(`registry-photon|harbor-registry|registryctl`),
		programs: []string{"registry_DO_NOT_USE_GC", "harbor_registryctl"}, variables: []string{"JOBSERVICE_SECRET"},
		directories: []string{"/etc/registryctl"}, companion: "registryctl", setting: harborSetting,
	},
	{
		name: "OpenShift's integrated registry", collector: `"oc adm prune images", or the cluster's ImagePruner`,
		image:    regexp.MustCompile(`(ose|origin)-docker-registry`),
		programs: []string{"dockerregistry"}, variables: []string{"REGISTRY_OPENSHIFT_", "REGISTRY_MIDDLEWARE_REPOSITORY_OPENSHIFT_"},
		setting: openShiftSetting,
	},
	{
		name:      "GitLab's registry with its metadata database",
		collector: "GitLab's online garbage collection and cleanup policies", setting: gitLabSetting,
	},
	{
		name: "Quay", collector: "Quay's own garbage collection and auto-pruning",
		image: regexp.MustCompile(`^quay(-rhel\d+)?$`), directories: []string{"/conf/stack", "/quay-registry/conf/stack"},
	},
	{
		name: "Mirantis Secure Registry", collector: "its own garbage collection, under System",
		image: regexp.MustCompile(`^(msr|dtr)-registry$`),
	},
	{name: "Nexus Repository", collector: "its cleanup policies and tasks", image: regexp.MustCompile(`^nexus3$`)},
	{name: "Artifactory", collector: "its own garbage collection", image: regexp.MustCompile(`^artifactory-(pro|oss|jcr)$`)},
	{name: "Gitea or Forgejo", collector: "its cleanup rules for packages", image: regexp.MustCompile(`^(gitea|forgejo)$`)},
}

func harborSetting(s settings) string {
	for _, own := range []struct{ key, value string }{
		{"auth.htpasswd.realm", "harbor-registry-basic-realm"},
		{"auth.token.issuer", "harbor-token-issuer"}, {"auth.token.service", "harbor-registry"},
	} {
		if s.text(own.key) == own.value {
			return own.key
		}
	}
	return ""
}

func openShiftSetting(s settings) string {
	switch {
	case s.get("openshift") != nil:
		return "openshift"
	case slices.Contains(s.keys("auth"), "openshift"):
		return "auth.openshift"
	}
	return ""
}

// gitLabSetting also counts the value "prefer", with which the registry decides at startup whether to use the database.
func gitLabSetting(s settings) string {
	enabled := s.text("database.enabled")
	if enabled != "" && !strings.EqualFold(enabled, "false") {
		return "database.enabled"
	}
	return ""
}

func (p product) refusal(sign string) error {
	return api.Refused("this registry is %s (%s), which records its images in a database, "+
		"so a collection of its disk would delete live ones; use %s",
		p.name, sign, p.collector)
}

// sign describes what in a container's spec identifies the product, or returns "".
func (p product) sign(c *corev1.Container) string {
	repository, _ := splitImage(c.Image)
	if p.image != nil && p.image.MatchString(path.Base(repository)) {
		return "its image is " + c.Image
	}
	for _, word := range slices.Concat(c.Command, c.Args) {
		for program := range strings.FieldsSeq(word) {
			if slices.Contains(p.programs, path.Base(program)) && !mounted(c, program) {
				return "it runs " + path.Base(program)
			}
		}
	}
	for _, v := range c.Env {
		if slices.ContainsFunc(p.variables, func(prefix string) bool { return strings.HasPrefix(v.Name, prefix) }) {
			return "it has the variable " + v.Name
		}
	}
	for _, m := range c.VolumeMounts {
		if slices.ContainsFunc(p.directories, func(dir string) bool { return within(m.MountPath, dir) }) {
			return "it mounts " + m.MountPath
		}
	}
	return ""
}

// checkProduct refuses a registry that is one of the products. The name is that of the registry's container, or "". The
// registry is nil if reading it was refused for another reason. Every mounted file is searched in that case, so that
// the user is not told to fix a registry that could never be collected.
func (r *Reader) checkProduct(ctx context.Context, spec *corev1.PodSpec, name string, registry *Registry) error {
	suspects := spec.Containers
	if c, err := findContainer(spec, name); err == nil {
		suspects = []corev1.Container{*c}
	}
	if err := checkContainers(spec, suspects); err != nil {
		return err
	}
	for _, c := range suspects {
		if err := checkSettings(r.possibleSettings(ctx, spec, &c, registry)); err != nil {
			return err
		}
	}
	return nil
}

// checkContainers checks only the suspects, the containers that may be the registry, because an ordinary registry may
// share its pod with a product such as Gitea. A product with a companion is looked for in all containers.
func checkContainers(spec *corev1.PodSpec, suspects []corev1.Container) error {
	for _, p := range products {
		containers := suspects
		if p.companion != "" {
			containers = spec.Containers
		}
		for _, c := range containers {
			if sign := p.sign(&c); sign != "" {
				return p.refusal(sign)
			}
			if p.companion != "" && c.Name == p.companion {
				return p.refusal("it has a container " + c.Name)
			}
		}
	}
	return nil
}

func checkSettings(all []settings) error {
	for _, s := range all {
		for _, p := range products {
			if p.setting != nil && p.setting(s) != "" {
				return p.refusal("it has the setting " + p.setting(s))
			}
		}
	}
	return nil
}

// telling matches the environment variables that override the settings by which products are recognised.
var telling = regexp.MustCompile(`^REGISTRY_(AUTH(_HTPASSWD_REALM|_TOKEN_(ISSUER|SERVICE))?|DATABASE(_ENABLED)?|OPENSHIFT_.*)$`)

// templateLine matches a line that an init container has yet to fill in, as in GitLab's chart.
var templateLine = regexp.MustCompile(`(?m)^.*(\{%|\{\{).*$`)

// possibleSettings returns the configurations that a container may run with. It skips what cannot be read. That is safe
// enough, because a collection also recognises a product by the files in its storage.
func (r *Reader) possibleSettings(ctx context.Context, spec *corev1.PodSpec, c *corev1.Container, registry *Registry) []settings {
	all := []settings{{}}
	if registry != nil {
		all[0] = registry.settings
	} else {
		all = append(all, r.allConfigs(ctx, spec)...)
	}
	env, _ := r.environment(ctx, c)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !telling.MatchString(name) {
			continue
		}
		if text, err := env[name](); err == nil {
			for _, s := range all {
				s.override(name, text)
			}
		}
	}
	return all
}

// allConfigs returns the registry configurations, and the templates of them, that any container of a pod mounts.
func (r *Reader) allConfigs(ctx context.Context, spec *corev1.PodSpec) (all []settings) {
	for _, c := range kube.Containers(spec) {
		files := r.mountedFiles(ctx, spec, &c)
		for _, file := range slices.Sorted(maps.Keys(files)) {
			s, ok := parseSettings(templateLine.ReplaceAllString(files[file], ""))
			if ok && s.isRegistrys() {
				all = append(all, s)
			}
		}
	}
	return all
}
