package registry

import (
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
)

const envConfigPath = "REGISTRY_CONFIGURATION_PATH"

// officialFiles are where the official images of 2.8 and 3.x look for their configuration.
var officialFiles = []string{"/etc/docker/registry/config.yml", "/etc/distribution/config.yml"}

// suseFile is where SUSE's registry image looks for its configuration.
const suseFile = "/etc/registry/config.yml"

// officialImage matches the repositories of the official images, also on a mirror that keeps their path.
var officialImage = regexp.MustCompile(`^((index\.)?docker\.io/)?registry$|(^|/)(library/registry|distribution/(distribution|registry))$`)

// configFile is the configuration file that a registry reads.
type configFile struct {
	path string
	// guessed is set if an unofficial image decides which file is read, or what is in it, so that neither is certain.
	guessed bool
}

// configFile finds the configuration file that the registry reads. The file may be part of the image.
func (r *Reader) configFile(ctx context.Context, spec *corev1.PodSpec, c *corev1.Container, env environment) (configFile, error) {
	named, err := namedFile(c, env)
	if err != nil {
		return configFile{}, err
	}
	repository, _ := splitImage(c.Image)
	official := repository == "" || officialImage.MatchString(repository)
	// A relative name is resolved from the image's working directory, which is known only for the official images: it
	// is /.
	known := official || path.IsAbs(named) || c.WorkingDir != ""
	switch {
	case named != "" && known:
		file := absolute(c, named)
		return configFile{file, !official && !mounted(c, file)}, nil
	case official && len(c.Command)+len(c.Args) == 0:
		file, err := officialFile(c)
		return configFile{path: file}, err
	}
	file, err := r.guessFile(ctx, spec, c, env, named)
	return configFile{file, true}, err
}

// namedFile returns the file that a container's command line names, or "".
func namedFile(c *corev1.Container, env environment) (string, error) {
	words := slices.Concat(c.Command, c.Args)
	if slices.ContainsFunc(words, func(word string) bool { return strings.ContainsAny(word, " \n") }) {
		return "", api.Refused("a script starts the registry, and may change its configuration; " +
			"have the container run \"registry serve FILE\" directly")
	}
	for _, word := range slices.Backward(words) {
		ext := path.Ext(word)
		if ext == ".yml" || ext == ".yaml" {
			return fileName(env.expand(withoutFlag(word)))
		}
	}
	serve := slices.Index(words, "serve")
	switch {
	case serve >= 0 && serve+1 < len(words):
		return fileName(env.expand(withoutFlag(words[len(words)-1])))
	case serve >= 0 && env[envConfigPath] != nil:
		return fileName(env[envConfigPath])
	}
	return "", nil
}

// withoutFlag turns --config=FILE, which an image's own entrypoint may take, into FILE.
func withoutFlag(word string) string {
	_, value, ok := strings.Cut(word, "=")
	if ok && strings.HasPrefix(word, "-") {
		return value
	}
	return word
}

func fileName(name variable) (string, error) {
	file, err := name()
	if errors.Is(err, errUnset) {
		return "", api.Refused("the variable that names the registry's configuration file is not set")
	}
	return file, err
}

// officialFile returns the file that an official image names in its default arguments. Those take precedence over
// REGISTRY_CONFIGURATION_PATH.
func officialFile(c *corev1.Container) (string, error) {
	if file := fileOfVersion(c.Image); file != "" {
		return file, nil
	}
	return onlyOne(mountedOf(c, officialFiles))
}

// fileOfVersion returns the official image's file for the major version in an image's tag, or "".
func fileOfVersion(image string) string {
	_, tag := splitImage(image)
	switch major, _, _ := strings.Cut(strings.TrimPrefix(tag, "v"), "."); major {
	case "2":
		return officialFiles[0]
	case "3":
		return officialFiles[1]
	}
	return ""
}

// guessFile guesses the configuration file of an image whose own entrypoint chooses it. If exactly one registry
// configuration is mounted, it is assumed to be the one. Several that differ are refused. The parameter relative is a
// relative file name from the command line, or "".
func (r *Reader) guessFile(
	ctx context.Context, spec *corev1.PodSpec, c *corev1.Container, env environment, relative string,
) (string, error) {
	configs := r.mountedFiles(ctx, spec, c)
	maps.DeleteFunc(configs, func(_, text string) bool {
		s, ok := parseSettings(text)
		return !ok || !s.isRegistrys()
	})
	if relative != "" {
		others := func(file string) bool { return !strings.HasSuffix(file, path.Join("/", relative)) }
		files := slices.DeleteFunc(slices.Sorted(maps.Keys(configs)), others)
		if len(files) == 0 {
			return absolute(c, relative), nil
		}
		return onlyOne(files)
	}
	likely, err := likelyFiles(spec, c, env, configs)
	if err != nil {
		return "", err
	}
	files := slices.Clone(likely)
	for _, file := range slices.Sorted(maps.Keys(configs)) {
		// A file in the same directory as one with a usual name is assumed to be an unused copy.
		spare := slices.ContainsFunc(likely, func(usual string) bool { return path.Dir(usual) == path.Dir(file) })
		if !spare && !ignoredByVersion(c.Image, file) {
			files = append(files, file)
		}
	}
	sameText := func(a, b string) bool { return configs[a] != "" && configs[a] == configs[b] }
	return onlyOne(slices.CompactFunc(files, sameText))
}

// likelyFiles returns the files that an image probably reads, whether or not they can be read from here.
func likelyFiles(spec *corev1.PodSpec, c *corev1.Container, env environment, configs map[string]string) ([]string, error) {
	files := slices.DeleteFunc(mountedOf(c, officialFiles), func(file string) bool { return ignoredByVersion(c.Image, file) })
	// A Secret or ConfigMap at SUSE's directory may hold only certificates, so it counts only if it has the file. Any
	// other volume there always counts, because the file may be generated into it.
	mount, ok := MountOf(c, suseFile)
	generated := ok && len(projections(sourceNamed(spec, mount.Name))) == 0
	if generated || configs[suseFile] != "" {
		files = append(files, suseFile)
	}
	if env[envConfigPath] == nil {
		return files, nil
	}
	name, err := fileName(env[envConfigPath])
	if file := absolute(c, name); !slices.Contains(files, file) {
		files = append(files, file)
	}
	return files, err
}

// ignoredByVersion reports whether only the other major version of the official image would read a file. It applies to
// any image named "registry", which is probably a copy of the official one.
func ignoredByVersion(image, file string) bool {
	repository, _ := splitImage(image)
	own := fileOfVersion(image)
	return path.Base(repository) == "registry" && own != "" && file != own && slices.Contains(officialFiles, file)
}

// onlyOne returns the only file, and refuses if there are several. With none it returns "", which stands for the file
// inside the image.
func onlyOne(files []string) (string, error) {
	switch len(files) {
	case 0:
		return "", nil
	case 1:
		return files[0], nil
	}
	return "", api.Refused("the registry may read %s; name the right one in its container, as in args: [serve, %s]",
		strings.Join(files, " or "), files[0])
}

func mountedOf(c *corev1.Container, files []string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !mounted(c, file) })
}

func absolute(c *corev1.Container, file string) string {
	if path.IsAbs(file) {
		return path.Clean(file)
	}
	return path.Join("/", c.WorkingDir, file)
}

// splitImage returns an image's repository, with its host if it names one, and its tag.
func splitImage(image string) (repository, tag string) {
	image, _, _ = strings.Cut(image, "@")
	dir, name := path.Split(image)
	name, tag, _ = strings.Cut(name, ":")
	return dir + name, tag
}
