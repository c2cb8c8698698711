package registry

import (
	"path"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A name that merely contains "registry" proves nothing: schema registries, operator catalogs and proxies have one too.
var (
	distributionImage = regexp.MustCompile(
		`^(registry|distribution|(\w+-)?docker-registry|registry-photon|(harbor|msr|dtr|gitlab-container)-registry)$`)
	distributionVariable = regexp.MustCompile(`^REGISTRY_(STORAGE(_(FILESYSTEM|S3|AZURE|GCS|DELETE)_\w+)?|HTTP_(ADDR|SECRET))$`)
)

// Recognize reports whether a pod seems to run Distribution, or a product that is built on it. It reads only the spec.
func Recognize(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
		repository, _ := splitImage(c.Image)
		words := slices.Concat(c.Command, c.Args)
		return distributionImage.MatchString(path.Base(repository)) ||
			len(words) > 1 && distributionImage.MatchString(path.Base(words[0])) && words[1] == "serve" ||
			slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return distributionVariable.MatchString(v.Name) }) ||
			slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return holdsOfficialFile(path.Clean(m.MountPath)) })
	})
}

func holdsOfficialFile(mount string) bool {
	return slices.ContainsFunc(officialFiles, func(file string) bool { return mount == file || mount == path.Dir(file) })
}
