package registry

import (
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
)

// placing matches the variables that can change a registry's bucket or prefix.
var placing = regexp.MustCompile(`^REGISTRY_STORAGE(_S3(AWS)?(_BUCKET|_ROOTDIRECTORY)?)?$`)

// LookCommand keeps the container of package look waiting. Such a container has the registry's settings, but only reads.
var LookCommand = []string{"/bin/sh", "-c", `trap "exit 0" TERM; read -r line`, "drydock-look"}

// users returns the containers that have Distribution's settings for a store's bucket and prefix, whatever they run. That
// includes "registry garbage-collect" and scripts. The endpoint is not compared, because one server can have many names.
func (r *Reader) users(ctx context.Context, spec *corev1.PodSpec, location store.Location) (users []corev1.Container, err error) {
	location.Endpoint = ""
	for _, c := range kube.Containers(spec) {
		if slices.Equal(c.Command, []string{kube.Program}) {
			continue // Gates and executors may mount the registry's configuration, and exclude each other in the bucket.
		}
		if slices.Equal(c.Command, LookCommand) {
			continue
		}
		stores, err := r.possibleBuckets(ctx, spec, &c)
		if err != nil {
			return nil, err
		}
		if slices.Contains(stores, location) {
			users = append(users, c)
		}
	}
	return users, nil
}

// possibleBuckets returns the store that a container would use with each registry configuration that it mounts, or with
// its variables alone if it mounts none.
func (r *Reader) possibleBuckets(ctx context.Context, spec *corev1.PodSpec, c *corev1.Container) (stores []store.Location, err error) {
	all, err := r.mountedSettings(ctx, spec, c)
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		all = []settings{{}}
	}
	env, err := r.environment(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		if err := s.apply(env, placing); err != nil {
			return nil, err
		}
		stores = append(stores, s.bucketStore())
	}
	return stores, nil
}

func (r *Reader) mountedSettings(ctx context.Context, spec *corev1.PodSpec, c *corev1.Container) (all []settings, err error) {
	// mountedFiles skips an object that it cannot read, which here would hide a writer.
	for _, mount := range c.VolumeMounts {
		for _, p := range projections(sourceNamed(spec, mount.Name)) {
			if _, err := r.data(ctx, p.object); err != nil {
				return nil, err
			}
		}
	}
	for _, text := range r.mountedFiles(ctx, spec, c) {
		if !strings.Contains(text, "version") && !strings.Contains(text, "storage") {
			continue // This saves parsing certificates and other files that cannot be a configuration.
		}
		s, ok := parseSettings(text)
		if ok && (s.isRegistrys() || s.bucketDriver() != "") {
			all = append(all, s)
		}
	}
	return all, nil
}
