// Package distribution reads how a Distribution registry is configured, from its pod's spec and the
// ConfigMaps and Secrets that it names. What cannot be known from those is refused.
package distribution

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
)

// What the official images use unless they are told otherwise.
const (
	defaultRoot = "/var/lib/registry"
	defaultAddr = ":5000"
)

// Registry is a registry that keeps its images on a claim.
type Registry struct {
	Container *corev1.Container
	// Root is the rootdirectory, as the container sees it through Mount.
	Root  string
	Mount corev1.VolumeMount
	Store Store
	// Addr is where the registry listens, and DebugAddr where its debug server does.
	Addr, DebugAddr string
	// URL is the external address, if one is configured.
	URL string
	TLS TLS
	// Assumed is set if the configuration file is part of the image, and was taken to be the official one.
	Assumed bool
	// File is the configuration file, if its path is known.
	File string
	// Guessed is set if an image other than the official ones decides which file is read, or what is in it.
	Guessed bool
	// Prefix is what comes before /v2/ in the registry's paths.
	Prefix string

	settings settings
}

// Store is a directory on a claim, whichever way a container mounts it.
type Store struct {
	Claim string `json:"claim"`
	Dir   string `json:"dir"`
}

func (s Store) String() string { return fmt.Sprintf("directory %s of claim %s", s.Dir, s.Claim) }

// TLS is the registry's http.tls section.
type TLS struct {
	Certificate, Key       string
	ClientCAs              []string
	ClientAuth, MinVersion string
	CipherSuites           []string
}

// Read finds the registry in a pod's spec; container may be empty if there is no doubt. A refusal
// begins with what, the name of the object that has the spec. A product that keeps its images in a
// database, such as Harbor, is refused as that, whatever else is wrong with it.
func (r *Reader) Read(ctx context.Context, what string, spec *corev1.PodSpec, container string) (*Registry, error) {
	registry, err := r.ReadAnyProduct(ctx, what, spec, container)
	if refusal := r.checkProduct(ctx, spec, container, registry); refusal != nil {
		return nil, fmt.Errorf("%s: %w", what, refusal)
	}
	return registry, err
}

// ReadAnyProduct is Read for work that deletes nothing, and so also suits a product with a database.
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
	registry := &Registry{
		Container: container, File: file.path, Assumed: !mounted(container, file.path), Guessed: file.guessed, settings: s,
		Root: s.text("storage.filesystem.rootdirectory"), Addr: s.text("http.addr"),
		DebugAddr: s.text("http.debug.addr"), URL: s.text("http.host"), Prefix: s.text("http.prefix"),
		TLS: TLS{
			Certificate: s.text("http.tls.certificate"), Key: s.text("http.tls.key"),
			ClientCAs: s.list("http.tls.clientcas"), ClientAuth: s.text("http.tls.clientauth"),
			MinVersion: s.text("http.tls.minimumtls"), CipherSuites: s.list("http.tls.ciphersuites"),
		},
	}
	if err := registry.fillDefaults(); err != nil {
		return nil, err
	}
	registry.Mount, registry.Store, err = Locate(spec, container, registry.Root)
	return registry, err
}

// supported refuses the kinds of registry that cannot be gated or collected.
func supported(s settings) error {
	for _, key := range s.keys("storage") {
		if !slices.Contains([]string{"filesystem", "maintenance", "cache", "delete", "redirect", "tag"}, key) {
			return api.Refused("its storage driver is %s, and only filesystem can be collected; use \"registry garbage-collect\" for this one", key)
		}
	}
	switch {
	case s.text("proxy.remoteurl") != "":
		return api.Refused("it is a pull-through cache, which expires its own content; set proxy.ttl in its configuration instead")
	case s.text("http.tls.letsencrypt.cachefile") != "":
		return api.Refused("it gets its certificate from Let's Encrypt, which the gate cannot take over; " +
			"mount a certificate from a Secret, or end TLS at an Ingress")
	case !strings.HasPrefix(cmp.Or(s.text("http.net"), "tcp"), "tcp"):
		return api.Refused("it listens on a %s socket; set http.net to tcp", s.text("http.net"))
	}
	return nil
}

// fillDefaults takes the defaults of an unseen configuration file only where the pod's spec bears them out.
func (r *Registry) fillDefaults() error {
	if r.Assumed && r.Root == "" {
		if mount, ok := MountOf(r.Container, defaultRoot); !ok || path.Clean(mount.MountPath) != defaultRoot {
			return api.Refused("its configuration is inside its image, and nothing is mounted at %s; "+
				"mount its claim there, or set REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY", defaultRoot)
		}
	}
	if r.Assumed && r.Addr == "" {
		declared := func(p corev1.ContainerPort) bool { return p.ContainerPort == Port(defaultAddr) }
		if len(r.Container.Ports) > 0 && !slices.ContainsFunc(r.Container.Ports, declared) {
			return api.Refused("its configuration is inside its image, and it declares no port %d; set REGISTRY_HTTP_ADDR", Port(defaultAddr))
		}
		r.Addr = defaultAddr
	}
	if r.Root = path.Clean(cmp.Or(r.Root, defaultRoot)); !path.IsAbs(r.Root) {
		return api.Refused("its rootdirectory %s is relative; make it absolute", r.Root)
	}
	if Port(r.Addr) == 0 {
		return api.Refused("its address %q has no port number; set REGISTRY_HTTP_ADDR", r.Addr)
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
	var found []*corev1.Container
	var names []string
	for i := range spec.Containers {
		c := &spec.Containers[i]
		if names = append(names, c.Name); c.Name == name || name == "" && (len(spec.Containers) == 1 || looksLikeRegistry(spec, c)) {
			found = append(found, c)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case name != "":
		return nil, api.Refused("it has no container %s, only %s", name, strings.Join(names, ", "))
	}
	return nil, api.Refused("it is not clear which of the containers %s is the registry; "+
		"name it with --container, or with container in the target", strings.Join(names, ", "))
}

func looksLikeRegistry(spec *corev1.PodSpec, c *corev1.Container) bool {
	image := path.Base(c.Image)
	named := strings.Contains(image, "registry") || strings.Contains(image, "distribution") || slices.Contains(c.Args, "serve")
	return named && slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
		return volume(spec, m.Name).PersistentVolumeClaim != nil
	})
}
