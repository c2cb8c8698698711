package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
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

// parseSettings parses a configuration file. It drops the parser's error message, which may quote a secret.
func parseSettings(text string) (s settings, ok bool) {
	err := yaml.Unmarshal([]byte(text), &s, keepDigits)
	return s, err == nil && s != nil
}

// keepDigits keeps a bucket's name or a key that consists of digits from being rounded to a floating-point number.
func keepDigits(decoder *json.Decoder) *json.Decoder {
	decoder.UseNumber()
	return decoder
}

// isRegistrys reports whether this is a registry's configuration, rather than some other YAML that the pod mounts. The
// version alone is enough, because environment variables can supply everything else.
func (s settings) isRegistrys() bool {
	return s.text("version") == "0.1" || s.get("storage") != nil && s.get("http.addr") != nil
}

// settings reads a container's configuration file and applies its environment. A file that is not mounted is treated as
// empty.
func (r *Reader) settings(ctx context.Context, spec *corev1.PodSpec, c *corev1.Container, env environment, file string) (settings, error) {
	s := settings{}
	if mount, ok := MountOf(c, file); ok {
		text, err := r.file(ctx, spec, mount, file)
		if err != nil {
			return nil, err
		}
		s, ok = parseSettings(text)
		if !ok {
			return nil, api.Refused("the registry's configuration %s is not a YAML mapping", file)
		}
	}
	return s, s.apply(env, relevant)
}

// apply applies the variables whose names match. Like the registry, it does so in sorted order, so that a more specific
// one wins.
func (s settings) apply(env environment, names *regexp.Regexp) error {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !names.MatchString(name) {
			continue
		}
		text, err := env[name]()
		if errors.Is(err, errUnset) {
			continue
		} else if err != nil {
			return err
		}
		s.override(name, text)
	}
	return nil
}

// override applies one environment variable, which replaces the whole section that it names.
func (s settings) override(name, text string) {
	var value any
	if yaml.Unmarshal([]byte(text), &value, keepDigits) != nil {
		value = text
	}
	keys := strings.Split(strings.ToLower(name), "_")[1:]
	driver, ok := value.(string)
	if ok && name == "REGISTRY_STORAGE" {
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

// keys returns the keys of a section. A section can also be a single name, as in "storage: inmemory".
func (s settings) keys(key string) []string {
	if name, ok := s.get(key).(string); ok {
		return []string{name}
	}
	section, _ := s.get(key).(map[string]any)
	return slices.Sorted(maps.Keys(section))
}
