package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// Defect says why Distribution would reject the mounted configuration file. It returns "" if it finds no reason, which
// does not prove that there is none.
func (r *Registry) Defect() string {
	if r.Assumed || r.Guessed {
		return ""
	}
	s := r.settings
	if s.text("version") != "0.1" {
		return "lacks the line \"version: 0.1\""
	}
	for _, key := range []string{"log", "http", "http.tls", "http.debug", "http.headers", "health", "notifications", "proxy"} {
		_, mapping := s.get(key).(map[string]any)
		if !mapping && s.get(key) != nil {
			return fmt.Sprintf("has a value for %s that is not a mapping", key)
		}
	}
	for _, key := range []string{"log.level", "loglevel"} {
		if !slices.Contains([]string{"", "error", "warn", "info", "debug"}, strings.ToLower(s.text(key))) {
			return fmt.Sprintf("has a %s other than error, warn, info and debug", key)
		}
	}
	drivers := slices.DeleteFunc(s.keys("storage"), func(key string) bool { return slices.Contains(storageOptions, key) })
	switch {
	case len(drivers) != 1:
		return fmt.Sprintf("names %d storage drivers, and needs one", len(drivers))
	case len(s.keys("auth")) > 1:
		return "names several kinds of auth"
	}
	return ""
}

// CheckReferences refuses if a pod needs a ConfigMap, a Secret, or a key of one, that does not exist. A pod that already
// runs does not notice that.
func (r *Reader) CheckReferences(ctx context.Context, spec *corev1.PodSpec) error {
	var needed []projection
	need := func(o object, key string) { needed = append(needed, projection{o, []corev1.KeyToPath{{Key: key}}}) }
	for _, v := range spec.Volumes {
		needed = append(needed, projections(v.VolumeSource)...)
	}
	for _, c := range kube.Containers(spec) {
		for _, from := range c.EnvFrom {
			needed = append(needed, projection{object: objectOf(from)})
		}
		for _, v := range c.Env {
			switch from := v.ValueFrom; {
			case from == nil:
			case from.ConfigMapKeyRef != nil:
				need(configMap(from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional), from.ConfigMapKeyRef.Key)
			case from.SecretKeyRef != nil:
				need(secret(from.SecretKeyRef.Name, from.SecretKeyRef.Optional), from.SecretKeyRef.Key)
			}
		}
	}
	for _, p := range needed {
		if err := r.checkReference(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) checkReference(ctx context.Context, p projection) error {
	if p.optional {
		return nil
	}
	data, err := r.data(ctx, p.object)
	if err != nil {
		return err
	}
	for _, item := range p.items {
		if _, ok := data[item.Key]; !ok {
			return api.Refused("%s %s/%s has no key %s, which the pod needs; put it back", p.kind, r.namespace, p.name, item.Key)
		}
	}
	return nil
}
