package distribution

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
)

var errUnset = errors.New("the variable is not set")

// settings is a registry's configuration file, overridden by its environment.
type settings map[string]any

// parseSettings leaves out the parser's message, which may quote a secret.
func parseSettings(text string) (s settings, ok bool) {
	err := yaml.Unmarshal([]byte(text), &s)
	return s, err == nil && s != nil
}

// isRegistrys tells a registry's configuration from the other YAML that a pod mounts. The environment may
// supply every section, but not the version.
func (s settings) isRegistrys() bool {
	return s.text("version") == "0.1" || s.get("storage") != nil && s.get("http.addr") != nil
}

// settings reads a container's configuration. A file that is not mounted is taken to be empty.
func (r *Reader) settings(ctx context.Context, spec *corev1.PodSpec, c *corev1.Container, env environment, file string) (settings, error) {
	s := settings{}
	if mount, ok := MountOf(c, file); ok {
		text, err := r.file(ctx, spec, mount, file)
		if err != nil {
			return nil, err
		}
		if s, ok = parseSettings(text); !ok {
			return nil, api.Refused("its configuration %s is not a YAML mapping", file)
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
			return nil, err
		}
		s.override(name, text)
	}
	return s, nil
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
