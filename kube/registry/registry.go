// Package registry reads how a Distribution registry is configured, from its pod's spec and the ConfigMaps and
// Secrets that the spec names. It refuses a registry whose configuration cannot be known from those.
//
// This package is part of Drydock's implementation and is not meant for other programs.
package registry

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// These are the defaults of the official registry images.
const (
	defaultRoot = "/var/lib/registry"
	defaultAddr = ":5000"
)

// Registry describes a registry that keeps its images on a volume or in a bucket.
type Registry struct {
	Container *corev1.Container
	// Root is the rootdirectory, as the container sees it through Mount. For a bucket it is s3://BUCKET/PREFIX with the
	// settings that --root takes, and there is no Mount.
	Root  string
	Mount corev1.VolumeMount
	Store store.Location
	// Addr is where the registry listens, and DebugAddr where its debug server does.
	Addr, DebugAddr string
	// URL is the external address, if one is configured.
	URL string
	TLS TLS
	// Assumed is set if the configuration file is inside the image, where it cannot be read, and so was assumed to be
	// the official image's.
	Assumed bool
	// File is the configuration file, if its path is known.
	File string
	// Guessed is set if an image other than the official ones decides which file is read, or what is in it.
	Guessed bool
	// Prefix is what comes before /v2/ in the registry's paths.
	Prefix string

	settings    settings
	env         environment
	definitions map[string]corev1.EnvVar
}

// PullThrough reports whether the registry is a pull-through cache of another.
func (r *Registry) PullThrough() bool { return r.settings.text("proxy.remoteurl") != "" }

// CachesInRedis reports whether the registry remembers in Redis which blobs it has. layerinfo is the setting's old name.
func (r *Registry) CachesInRedis() bool {
	return cmp.Or(r.settings.text("storage.cache.blobdescriptor"), r.settings.text("storage.cache.layerinfo")) == "redis"
}

// TLS is the registry's http.tls section.
type TLS struct {
	Certificate, Key       string
	ClientCAs              []string
	ClientAuth, MinVersion string
	CipherSuites           []string
}

// Read finds the registry in a pod's spec. The container's name may be empty if only one container can be the registry.
// Each refusal begins with what, which names the object that has the spec. A product that records its images in a
// database, such as Harbor, is refused for that reason, whatever else is wrong with it.
func (r *Reader) Read(ctx context.Context, what string, spec *corev1.PodSpec, container string) (*Registry, error) {
	registry, err := r.ReadAnyProduct(ctx, what, spec, container)
	if refusal := r.checkProduct(ctx, spec, container, registry); refusal != nil {
		return nil, fmt.Errorf("%s: %w", what, refusal)
	}
	return registry, err
}

// ReadAnyProduct is like Read, but also accepts a product with a database. Use it only for work that deletes nothing.
func (r *Reader) ReadAnyProduct(ctx context.Context, what string, spec *corev1.PodSpec, container string) (*Registry, error) {
	registry, err := r.read(ctx, spec, container)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return registry, nil
}

func (r *Reader) read(ctx context.Context, spec *corev1.PodSpec, name string) (*Registry, error) {
	container, err := findContainer(spec, name)
	if err != nil {
		return nil, err
	}
	env, err := r.environment(ctx, container)
	if err != nil {
		return nil, err
	}
	file, err := r.configFile(ctx, spec, container, env)
	if err != nil {
		return nil, err
	}
	s, err := r.settings(ctx, spec, container, env, file.path)
	if err != nil {
		return nil, err
	}
	if err := supported(s); err != nil {
		return nil, err
	}
	if err := gateable(s); err != nil && !r.Gateless {
		return nil, err
	}
	registry := &Registry{
		Container: container, File: file.path, Assumed: !mounted(container, file.path), Guessed: file.guessed, settings: s, env: env,
		Root: s.text("storage.filesystem.rootdirectory"), Addr: s.text("http.addr"),
		DebugAddr: s.text("http.debug.addr"), URL: s.text("http.host"), Prefix: s.text("http.prefix"),
		TLS: TLS{
			Certificate: s.text("http.tls.certificate"), Key: s.text("http.tls.key"),
			ClientCAs: s.list("http.tls.clientcas"), ClientAuth: s.text("http.tls.clientauth"),
			MinVersion: s.text("http.tls.minimumtls"), CipherSuites: s.list("http.tls.ciphersuites"),
		},
	}
	if err := registry.fillAddr(); err != nil && !r.Gateless {
		return nil, err
	}
	if s.bucketDriver() != "" {
		registry.definitions = r.definitions(ctx, container)
		return registry, registry.fillBucket()
	}
	if err := registry.fillRoot(); err != nil {
		return nil, err
	}
	registry.Mount, registry.Store, err = Locate(spec, container, registry.Root)
	return registry, err
}

// storageOptions are the keys of the storage section that name no driver.
var storageOptions = []string{"maintenance", "cache", "delete", "redirect", "tag"}

// supported refuses a registry that Drydock cannot collect at all.
func supported(s settings) error {
	for _, key := range s.keys("storage") {
		if !slices.Contains(storageOptions, key) && key != "filesystem" && key != s.bucketDriver() {
			return api.Refused("the registry's storage driver is %s, and only filesystem and s3 can be collected; "+
				"use \"registry garbage-collect\" for this one", key)
		}
	}
	return nil
}

// gateable refuses a registry that cannot be collected behind the gate, Drydock's proxy sidecar.
func gateable(s settings) error {
	switch {
	case s.text("proxy.remoteurl") != "":
		return api.Refused("the registry is a pull-through cache, which writes to its store on pulls and on timers, " +
			"where a gate cannot protect it; " +
			"run gc and undo with --stop, which needs no gate")
	case s.text("http.tls.letsencrypt.cachefile") != "":
		return api.Refused("the registry gets its certificate from Let's Encrypt, which Drydock's gate sidecar cannot take over; " +
			"mount a certificate from a Secret, end TLS at an Ingress, or collect it with --stop")
	case !strings.HasPrefix(cmp.Or(s.text("http.net"), "tcp"), "tcp"):
		return api.Refused("the registry listens on a %s socket; set http.net to tcp, or collect it with --stop", s.text("http.net"))
	}
	return nil
}

// fillRoot fills in and checks the rootdirectory. If the configuration file is inside the image, it assumes the official
// default only if the pod's mounts agree with it.
func (r *Registry) fillRoot() error {
	if r.Assumed && r.Root == "" {
		mount, ok := MountOf(r.Container, defaultRoot)
		if !ok || path.Clean(mount.MountPath) != defaultRoot {
			return api.Refused("the registry's configuration is inside its image, and nothing is mounted at %s; "+
				"mount its volume there, or set REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY", defaultRoot)
		}
	}
	r.Root = path.Clean(cmp.Or(r.Root, defaultRoot))
	if !path.IsAbs(r.Root) {
		return api.Refused("the registry's rootdirectory %s is relative; make it absolute", r.Root)
	}
	return nil
}

// fillAddr fills in and checks the address. It assumes the official default only if the container's ports agree with it.
func (r *Registry) fillAddr() error {
	if r.Assumed && r.Addr == "" {
		declared := func(p corev1.ContainerPort) bool { return p.ContainerPort == Port(defaultAddr) }
		if len(r.Container.Ports) > 0 && !slices.ContainsFunc(r.Container.Ports, declared) {
			return api.Refused("the registry's configuration is inside its image, and its container declares no port %d; "+
				"set REGISTRY_HTTP_ADDR", Port(defaultAddr))
		}
		r.Addr = defaultAddr
	}
	if Port(r.Addr) == 0 {
		return api.Refused("the registry's address %q has no port number; set REGISTRY_HTTP_ADDR", r.Addr)
	}
	return nil
}

// Port returns the port of a listening address, or 0.
func Port(addr string) int32 {
	_, text, _ := net.SplitHostPort(addr)
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int32(port)
}

func findContainer(spec *corev1.PodSpec, name string) (*corev1.Container, error) {
	var found, onClaims []*corev1.Container
	var names []string
	for i := range spec.Containers {
		c := &spec.Containers[i]
		names = append(names, c.Name)
		if c.Name == name || name == "" && (len(spec.Containers) == 1 || looksLikeRegistry(spec, c)) {
			found = append(found, c)
			if slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
				return sourceNamed(spec, m.Name).PersistentVolumeClaim != nil
			}) {
				onClaims = append(onClaims, c)
			}
		}
	}
	if len(onClaims) > 0 {
		found = onClaims // Other containers often mount a host path for another purpose, such as the time zone.
	}
	if len(found) == 0 && name == "" {
		found = mountingNothing(spec)
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case name != "":
		return nil, api.Refused("the pod has no container %s, only %s", name, strings.Join(names, ", "))
	}
	return nil, api.Refused("it is not clear which of the containers %s is the registry; "+
		"name it with --container, or set container in the target's configuration", strings.Join(names, ", "))
}

// mountingNothing returns the containers that look like a registry although they mount no store, as with a bucket.
func mountingNothing(spec *corev1.PodSpec) (found []*corev1.Container) {
	storage := func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, "REGISTRY_STORAGE") }
	for i, c := range spec.Containers {
		repository, _ := splitImage(c.Image)
		if namedLikeOfficial(repository) || slices.ContainsFunc(c.Env, storage) {
			found = append(found, &spec.Containers[i])
		}
	}
	return found
}

func looksLikeRegistry(spec *corev1.PodSpec, c *corev1.Container) bool {
	image := path.Base(c.Image)
	named := strings.Contains(image, "registry") || strings.Contains(image, "distribution") || slices.Contains(c.Args, "serve")
	return named && slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
		_, ok := storeOn(sourceNamed(spec, m.Name))
		return ok
	})
}
