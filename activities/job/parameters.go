package job

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
)

// Parameter declares a value that a request may pass to the Job.
type Parameter struct {
	// Pattern is a regular expression (RE2) that the whole value must match. It is required.
	Pattern string `json:"pattern"`
	// Default is the value to use if a request gives none.
	Default *string `json:"default,omitempty"`
}

func (p Parameter) validate(name string) error {
	if err := api.ValidateJobParameter(name, ""); err != nil {
		return err
	}
	if p.Pattern == "" {
		return api.BadInput("%s has no pattern; give a regular expression for its whole value, such as '[0-9]+'", name)
	}
	if _, err := regexp.Compile(p.Pattern); err != nil {
		return api.BadInput("the pattern of %s is not a valid regular expression: %v", name, err)
	}
	if p.Default != nil {
		return p.accept(name, *p.Default)
	}
	return nil
}

func (p Parameter) accept(name, value string) error {
	if err := api.ValidateJobParameter(name, value); err != nil {
		return err
	}
	pattern, err := regexp.Compile(p.Pattern)
	if err != nil {
		return api.BadInput("the pattern of %s is not a valid regular expression: %v", name, err)
	}
	// If the pattern can match the whole value, that is its longest match. This is safer than wrapping the pattern in ^
	// and $, which a pattern with an alternation or the (?m) flag could get around.
	pattern.Longest()
	if !slices.Equal(pattern.FindStringIndex(value), []int{0, len(value)}) {
		return api.BadInput("parameter %s must match %s as a whole, and %.80q does not", name, p.Pattern, value)
	}
	return nil
}

// values returns a value for each declared parameter, from the request or its default.
func values(declared map[string]Parameter, given map[string]string) (map[string]string, error) {
	names := slices.Sorted(maps.Keys(declared))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return nil, api.BadInput("the target has no parameter %s; it has %s", name, cmp.Or(strings.Join(names, ", "), "no parameters at all"))
		}
	}
	all := map[string]string{}
	for _, name := range names {
		p := declared[name]
		value, ok := given[name]
		switch {
		case !ok && p.Default == nil:
			return nil, api.BadInput("parameter %[1]s is missing; add --param %[1]s=VALUE, with a value that matches %s", name, p.Pattern)
		case !ok:
			value = *p.Default
		}
		if err := p.accept(name, value); err != nil {
			return nil, err
		}
		all[name] = value
	}
	return all, nil
}

// withParameters returns a copy of the template in which every container has the values as environment variables.
func withParameters(template corev1.PodTemplateSpec, values map[string]string) corev1.PodTemplateSpec {
	pod := *template.DeepCopy()
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for _, name := range slices.Sorted(maps.Keys(values)) {
				// The kubelet would expand $(NAME) to another variable, which might hold a secret. Doubling each $
				// prevents that.
				containers[i].Env = append(containers[i].Env, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(values[name], "$", "$$")})
			}
		}
	}
	return pod
}
