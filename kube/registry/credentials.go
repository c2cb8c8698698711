package registry

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
)

// These are the variables that a container needs in order to reach the bucket as the registry does. AWS_ENDPOINT_URL is
// not among them: the registry's SDK ignores it, but Drydock's would obey it, and so reach another server.
var (
	secretVariables = []string{
		"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY",
		"AWS_SECRET_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN",
	}
	roleVariables = []string{
		"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME", "AWS_STS_REGIONAL_ENDPOINTS",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
		"AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
	}
	tokenFileVariables = []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"}
	// profileFiles maps each variable to the file in ~/.aws that is read if the variable is not set.
	profileFiles       = map[string]string{"AWS_SHARED_CREDENTIALS_FILE": "credentials", "AWS_CONFIG_FILE": "config"}
	authorityVariables = []string{"AWS_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"}
	networkVariables   = []string{
		"AWS_EC2_METADATA_DISABLED", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
	}
)

// systemAuthorities are the places in which Go programs look for certificate authorities by default.
var systemAuthorities = []string{
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust/extracted",
}

// Access is what a container needs in order to use a registry's bucket with the registry's credentials. It only refers
// to them, and never holds one. The container must call AdoptAccess, and its pod must have the registry's service account.
type Access struct {
	Env    []corev1.EnvVar
	Mounts []corev1.VolumeMount
	// Volumes are those of the registry's pod that Mounts name.
	Volumes []corev1.Volume
}

// lender gathers the Access to one registry's bucket.
type lender struct {
	Access
	registry *Registry
	spec     *corev1.PodSpec
}

// BucketAccess returns the access to the bucket of a registry that was read from this spec. It refuses credentials that
// could only be copied. For a store on a volume it returns nothing.
func (r *Registry) BucketAccess(spec *corev1.PodSpec) (Access, error) {
	if !r.Store.InBucket() {
		return Access{}, nil
	}
	l := &lender{registry: r, spec: spec}
	credentials := l.lendChain
	if r.settings.s3("accesskey") != "" && r.settings.s3("secretkey") != "" {
		credentials = l.lendKeys // The driver then ignores every other source.
	}
	for _, lend := range []func() error{credentials, l.lendAuthorities, func() error { return l.pass(networkVariables...) }} {
		if err := lend(); err != nil {
			return Access{}, err
		}
	}
	return l.Access, nil
}

// lendKeys passes on the variables or the file from which the registry takes accesskey and secretkey.
func (l *lender) lendKeys() error {
	r := l.registry
	section := "REGISTRY_STORAGE_" + strings.ToUpper(r.settings.bucketDriver())
	for _, key := range []string{"_ACCESSKEY", "_SECRETKEY"} {
		// The most specific variable wins, and any of them replaces what the file says.
		names := []string{section + key, section, "REGISTRY_STORAGE"}
		if at := slices.IndexFunc(names, l.isSet); at >= 0 {
			if err := l.pass(names[at]); err != nil {
				return err
			}
			continue
		}
		if !l.mount(r.File) {
			return unshareable("configuration", r.File)
		}
		l.set(corev1.EnvVar{Name: envKeysFile, Value: r.File})
	}
	return nil
}

// lendChain passes on the sources of the AWS SDK's default chain.
func (l *lender) lendChain() error {
	if err := l.pass(slices.Concat(secretVariables, roleVariables, tokenFileVariables)...); err != nil {
		return err
	}
	for _, name := range tokenFileVariables {
		file, err := l.value(name)
		if err != nil {
			return err
		}
		// If no mount has the token, a webhook adds it, and does so for every pod of the service account.
		if file != "" && mounted(l.registry.Container, file) && !l.mount(file) {
			return unshareable("token", file)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(profileFiles)) {
		file, err := l.value(name)
		if err != nil {
			return err
		}
		if file == "" {
			file = l.inHome(profileFiles[name])
		}
		if file == "" || file == os.DevNull {
			continue
		}
		if !l.mount(file) {
			return unshareable("AWS profile", file)
		}
		l.set(corev1.EnvVar{Name: name, Value: file})
		l.set(corev1.EnvVar{Name: "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", Value: "true"}) // The registry ignores a profile's endpoint_url.
	}
	return nil
}

// inHome returns the path of a file in a mounted .aws directory, or "". Only the image knows the user's home, so any such
// directory counts.
func (l *lender) inHome(name string) string {
	for _, m := range l.registry.Container.VolumeMounts {
		switch dir := path.Clean(m.MountPath); {
		case path.Base(dir) == ".aws":
			return path.Join(dir, name)
		case strings.HasSuffix(dir, "/.aws/"+name):
			return dir
		}
	}
	return ""
}

// lendAuthorities passes on the certificate authorities that can be shared. The bucket may not need the others, and if it
// does, the failed connection says so.
func (l *lender) lendAuthorities() error {
	for _, name := range authorityVariables {
		places, err := l.value(name)
		if err != nil {
			return err
		}
		for place := range strings.SplitSeq(places, ":") {
			if place == "" {
				continue
			}
			holder, parts := l.mount(place), l.mountBelow(place)
			if holder || parts {
				l.set(corev1.EnvVar{Name: name, Value: places})
			}
		}
	}
	for _, place := range systemAuthorities {
		l.mountBelow(place)
	}
	return nil
}

// value returns a variable's value, or "" if it is not set.
func (l *lender) value(name string) (string, error) {
	variable := l.registry.env[name]
	if variable == nil {
		return "", nil
	}
	text, err := variable()
	if errors.Is(err, errUnset) {
		return "", nil
	}
	return text, err
}

func (l *lender) isSet(name string) bool {
	text, _ := l.value(name) // Reading the settings has already resolved this variable.
	return text != ""
}

// pass passes on those of the variables that the registry has: a reference as it is, and a value unless it is secret.
func (l *lender) pass(names ...string) error {
	for _, name := range names {
		v, defined := l.registry.definitions[name]
		if !defined {
			continue
		}
		if v.ValueFrom == nil {
			text, err := l.value(name)
			if err != nil {
				return err
			}
			if isSecret(name, text) {
				return api.Refused("the variable %s of container %s has a credential as its value, "+
					"which Drydock does not copy into the gate or a Job; "+
					"put the value in a Secret, and refer to it with valueFrom.secretKeyRef", name, l.registry.Container.Name)
			}
			v.Value = strings.ReplaceAll(text, "$", "$$")
		}
		l.set(v)
	}
	return nil
}

func isSecret(name, value string) bool {
	withPassword := slices.Contains(networkVariables, name) && strings.Contains(value, "@")
	return withPassword || value != "" && (slices.Contains(secretVariables, name) || strings.HasPrefix(name, "REGISTRY_"))
}

func (l *lender) set(v corev1.EnvVar) {
	if !slices.ContainsFunc(l.Env, func(other corev1.EnvVar) bool { return other.Name == v.Name }) {
		l.Env = append(l.Env, v)
	}
}

// mount shares the mount that holds a file, and reports whether that is possible.
func (l *lender) mount(file string) bool {
	m, ok := MountOf(l.registry.Container, file)
	return ok && l.share(m)
}

// mountBelow shares the mounts at and below a path, and reports whether it shared any.
func (l *lender) mountBelow(dir string) (shared bool) {
	for _, m := range l.registry.Container.VolumeMounts {
		if within(m.MountPath, dir) && l.share(m) {
			shared = true
		}
	}
	return shared
}

// share adds a mount, read-only, if its volume has the same content in any pod.
func (l *lender) share(m corev1.VolumeMount) bool {
	source := sourceNamed(l.spec, m.Name)
	portable := source.Secret != nil || source.ConfigMap != nil || source.Projected != nil || source.CSI != nil || source.HostPath != nil
	if !portable || m.SubPathExpr != "" {
		return false
	}
	m.ReadOnly = true
	if !slices.ContainsFunc(l.Mounts, func(other corev1.VolumeMount) bool { return other.MountPath == m.MountPath }) {
		l.Mounts = append(l.Mounts, m)
	}
	if !slices.ContainsFunc(l.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name }) {
		l.Volumes = append(l.Volumes, corev1.Volume{Name: m.Name, VolumeSource: source})
	}
	return true
}

func unshareable(what, file string) error {
	return api.Refused("the registry's %s %s may hold its credentials, and is not on a volume that Drydock's Job can mount; "+
		"mount it from a Secret", what, file)
}

// definitions returns how a container defines each of its variables. One that comes from envFrom, or that only repeats
// another as $(NAME), becomes a reference to the same key.
func (r *Reader) definitions(ctx context.Context, c *corev1.Container) map[string]corev1.EnvVar {
	all := map[string]corev1.EnvVar{}
	for _, from := range c.EnvFrom {
		source := objectOf(from)
		data, _ := r.data(ctx, source) // Reading the environment has already fetched it.
		for key := range data {
			// With envFrom, a key may be removed without keeping the pod from starting.
			object, ref := corev1.LocalObjectReference{Name: source.name}, &corev1.EnvVarSource{}
			if from.SecretRef != nil {
				ref.SecretKeyRef = &corev1.SecretKeySelector{LocalObjectReference: object, Key: key, Optional: new(true)}
			} else {
				ref.ConfigMapKeyRef = &corev1.ConfigMapKeySelector{LocalObjectReference: object, Key: key, Optional: new(true)}
			}
			all[from.Prefix+key] = corev1.EnvVar{Name: from.Prefix + key, ValueFrom: ref}
		}
	}
	for _, v := range c.Env {
		other := all[strings.Trim(v.Value, "$()")]
		if other.ValueFrom != nil && v.Value == "$("+other.Name+")" {
			v.Value, v.ValueFrom = "", other.ValueFrom
		}
		all[v.Name] = v
	}
	return all
}
