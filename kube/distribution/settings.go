package distribution

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
)

var errUnset = errors.New("the variable is not set")

// officialFiles are where the official images of 2.8 and 3.x look for their configuration.
var officialFiles = []string{"/etc/docker/registry/config.yml", "/etc/distribution/config.yml"}

// settings is a registry's configuration file, overridden by its environment.
type settings map[string]any

// settings also reports whether the file is in the image, and so could not be read.
func (r *Reader) settings(ctx context.Context, spec *corev1.PodSpec, c *corev1.Container) (s settings, unseen bool, err error) {
	env, err := r.environment(ctx, c)
	if err != nil {
		return nil, false, err
	}
	file, err := configFile(c, env)
	if err != nil {
		return nil, false, err
	}
	s = settings{}
	mount, mounted := MountOf(c, file)
	if mounted {
		text, err := r.file(ctx, spec, mount, file)
		if err != nil {
			return nil, false, err
		}
		// The parser's message is left out: it may quote a secret.
		if yaml.Unmarshal([]byte(text), &s) != nil || s == nil {
			return nil, false, api.Refused("its configuration %s is not a YAML mapping", file)
		}
	}
	// In this order the registry applies them, so that the more specific wins.
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !relevant.MatchString(name) {
			continue
		}
		text, err := env[name]()
		if errors.Is(err, errUnset) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		s.override(name, text)
	}
	return s, !mounted, nil
}

// configFile finds the file that the registry reads.
func configFile(c *corev1.Container, env environment) (string, error) {
	words := slices.Concat(c.Command, c.Args)
	if slices.ContainsFunc(words, func(word string) bool { return strings.ContainsAny(word, " \n") }) {
		return "", api.Refused("a script starts it, and may change its configuration; run \"registry serve FILE\" directly")
	}
	for _, word := range slices.Backward(words) {
		if ext := path.Ext(word); ext == ".yml" || ext == ".yaml" {
			return absolute(c, env.expand(word))
		}
	}
	serve := slices.Index(words, "serve")
	if serve >= 0 && serve+1 < len(words) {
		return absolute(c, env.expand(words[len(words)-1]))
	}
	// The official images name their file in their default arguments, which win over the variable.
	if named := env["REGISTRY_CONFIGURATION_PATH"]; named != nil && len(words) > 0 {
		return absolute(c, named)
	}
	return officialFile(c)
}

func officialFile(c *corev1.Container) (string, error) {
	name, _, _ := strings.Cut(path.Base(c.Image), "@")
	_, tag, _ := strings.Cut(name, ":")
	major, _, _ := strings.Cut(strings.TrimPrefix(tag, "v"), ".")
	if major == "2" || major == "3" {
		return officialFiles[major[0]-'2'], nil
	}
	mounted := slices.DeleteFunc(slices.Clone(officialFiles), func(file string) bool {
		_, ok := MountOf(c, file)
		return !ok
	})
	if len(mounted) > 1 {
		return "", api.Refused("it may read %s or %s; name one in its args", mounted[0], mounted[1])
	}
	return append(mounted, officialFiles[0])[0], nil
}

func absolute(c *corev1.Container, name variable) (string, error) {
	file, err := name()
	if !path.IsAbs(file) {
		file = path.Join("/", c.WorkingDir, file)
	}
	if errors.Is(err, errUnset) {
		return "", api.Refused("the variable that names its configuration file is not set")
	}
	return file, err
}

// override applies one variable, which replaces everything below its key.
func (s settings) override(name, text string) {
	var value any
	if yaml.Unmarshal([]byte(text), &value) != nil {
		value = text
	}
	keys := strings.Split(strings.ToLower(name), "_")[1:]
	if driver, ok := value.(string); ok && name == "REGISTRY_STORAGE" {
		value = map[string]any{driver: nil}
	}
	set(map[string]any(s), keys, value)
}

func set(node any, keys []string, value any) any {
	if len(keys) == 0 {
		return value
	}
	if i, err := strconv.Atoi(keys[0]); err == nil {
		list, _ := node.([]any)
		if i >= 0 && i < len(list) {
			list[i] = value
			return list
		}
		return append(list, value)
	}
	section, ok := node.(map[string]any)
	if !ok {
		section = map[string]any{}
	}
	section[keys[0]] = set(section[keys[0]], keys[1:], value)
	return section
}

func (s settings) get(key string) any {
	var node any = map[string]any(s)
	for name := range strings.SplitSeq(key, ".") {
		section, _ := node.(map[string]any)
		node = section[name]
	}
	return node
}

func (s settings) text(key string) string {
	if value := s.get(key); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

func (s settings) list(key string) (texts []string) {
	values, _ := s.get(key).([]any)
	for _, value := range values {
		texts = append(texts, fmt.Sprint(value))
	}
	return texts
}

// keys returns the names in a section. A section that is only a name, as storage can be, has that one.
func (s settings) keys(key string) []string {
	if name, ok := s.get(key).(string); ok {
		return []string{name}
	}
	section, _ := s.get(key).(map[string]any)
	return slices.Sorted(maps.Keys(section))
}
