package registry

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// MountOf returns the innermost mount that holds a file or directory of a container.
func MountOf(c *corev1.Container, file string) (mount corev1.VolumeMount, found bool) {
	for _, m := range c.VolumeMounts {
		if within(file, m.MountPath) && (!found || within(m.MountPath, mount.MountPath)) {
			mount, found = m, true
		}
	}
	return mount, found
}

func mounted(c *corev1.Container, file string) bool {
	_, ok := MountOf(c, file)
	return ok
}

// Locate returns the mount and the store that hold a registry container's rootdirectory.
func Locate(spec *corev1.PodSpec, c *corev1.Container, root string) (corev1.VolumeMount, store.Location, error) {
	mount, _ := MountOf(c, root)
	location, ok := storeOn(sourceNamed(spec, mount.Name))
	switch {
	case !ok:
		return mount, store.Location{}, api.Refused("the registry's rootdirectory %s is not on a PersistentVolumeClaim, "+
			"a host path or an NFS volume; mount one there", root)
	case mount.SubPathExpr != "":
		return mount, store.Location{},
			api.Refused("the registry mounts volume %s with subPathExpr, which can differ from pod to pod; use subPath", mount.Name)
	}
	for _, m := range c.VolumeMounts {
		if within(m.MountPath, path.Join(root, "docker")) || within(m.MountPath, path.Join(root, ".drydock")) {
			return mount, store.Location{}, api.Refused("%s is part of the registry's storage but is a mount of its own; "+
				"keep all of %s on one volume", m.MountPath, root)
		}
	}
	location.Dir = inVolume(mount, root)
	return mount, location, nil
}

// inVolume converts a path in a container to the same file's path from the top of the mounted volume.
func inVolume(mount corev1.VolumeMount, file string) string {
	return path.Join("/", mount.SubPath, strings.TrimPrefix(path.Clean(file), path.Clean(mount.MountPath)))
}

func within(file, dir string) bool {
	return strings.HasPrefix(path.Clean(file)+"/", strings.TrimSuffix(path.Clean(dir), "/")+"/")
}

func sourceNamed(spec *corev1.PodSpec, name string) corev1.VolumeSource {
	for _, v := range spec.Volumes {
		if v.Name == name {
			return v.VolumeSource
		}
	}
	return corev1.VolumeSource{}
}
