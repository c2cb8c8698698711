package registry

import (
	"context"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
)

// relevant matches the variables that say where and how a registry stores and listens. Others are
// never resolved, so that their Secrets are not read.
var relevant = regexp.MustCompile(`^REGISTRY_(CONFIGURATION_PATH|STORAGE(_.*)?|MIDDLEWARE(_STORAGE(_\d+(_NAME)?)?)?|` +
	`DATABASE(_ENABLED)?|PROXY(_REMOTEURL)?|HTTP(_(ADDR|NET|HOST|PREFIX|DEBUG(_ADDR)?|TLS(_.*)?))?)$`)

var reference = regexp.MustCompile(`\$\$|\$\([^)]+\)`)

// variable returns the value of an environment variable. It is a function so that a Secret is read only if needed.
type variable func() (string, error)

// environment holds a container's environment variables, resolved by the same rules as the kubelet's.
type environment map[string]variable

func (r *Reader) environment(ctx context.Context, c *corev1.Container) (environment, error) {
	env := environment{}
	for _, from := range c.EnvFrom {
		data, err := r.data(ctx, objectOf(from))
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[from.Prefix+key] = func() (string, error) { return value, nil }
		}
	}
	for _, v := range c.Env {
		env[v.Name] = r.variable(ctx, env, v)
	}
	return env, nil
}

func objectOf(from corev1.EnvFromSource) object {
	switch {
	case from.ConfigMapRef != nil:
		return configMap(from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
	case from.SecretRef != nil:
		return secret(from.SecretRef.Name, from.SecretRef.Optional)
	}
	return object{}
}

func (r *Reader) variable(ctx context.Context, earlier environment, v corev1.EnvVar) variable {
	var source object
	var key string
	switch from := v.ValueFrom; {
	case from == nil:
		return earlier.expand(v.Value)
	case from.ConfigMapKeyRef != nil:
		source, key = configMap(from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional), from.ConfigMapKeyRef.Key
	case from.SecretKeyRef != nil:
		source, key = secret(from.SecretKeyRef.Name, from.SecretKeyRef.Optional), from.SecretKeyRef.Key
	default:
		return func() (string, error) {
			return "", api.Refused("the registry's settings depend on the variable %s, which is known only inside each pod; "+
				"give it a fixed value", v.Name)
		}
	}
	previous := earlier[v.Name]
	return func() (string, error) {
		data, err := r.data(ctx, source)
		switch value, ok := data[key]; {
		case err != nil || ok:
			return value, err
		case !source.optional:
			return "", api.Refused("%s %s has no key %s, from which the registry takes the variable %s",
				source.kind, source.name, key, v.Name)
		case previous != nil:
			return previous()
		}
		return "", errUnset
	}
}

// expand replaces each $(NAME) in text. As in Kubernetes, only the variables defined so far count.
func (env environment) expand(text string) variable {
	used := environment{}
	for _, match := range reference.FindAllString(text, -1) {
		used[match] = env[strings.Trim(match, "$()")]
	}
	return func() (expanded string, err error) {
		expanded = reference.ReplaceAllStringFunc(text, func(match string) (value string) {
			switch {
			case match == "$$":
				return "$"
			case err != nil:
			case used[match] == nil:
				err = api.Refused("the registry's settings refer to %s, which its container does not define", match)
			default:
				value, err = used[match]()
			}
			return value
		})
		return expanded, err
	}
}
