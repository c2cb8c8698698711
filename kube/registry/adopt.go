package registry

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// envKeysFile names the registry's configuration file in a container that takes the registry's keys from it.
const envKeysFile = "DRYDOCK_REGISTRY_CONFIG"

// AdoptAccess runs in a container that was given an Access, before it connects to anything. If the registry has keys in
// its own settings, it reads them as the registry does, and puts them where this process's AWS SDK looks first.
func AdoptAccess() error {
	s := settings{}
	if file := os.Getenv(envKeysFile); file != "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return api.Refused("cannot read the registry's keys from its configuration: %v", err)
		}
		var ok bool
		s, ok = parseSettings(string(text))
		if !ok {
			return api.Refused("the registry's configuration %s is not a YAML mapping", file)
		}
	}
	env := environment{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = func() (string, error) { return value, nil }
	}
	if err := errors.Join(s.apply(env, relevant), bypassProxy()); err != nil {
		return err
	}
	if s.s3("accesskey") == "" || s.s3("secretkey") == "" {
		return nil
	}
	return errors.Join(os.Setenv("AWS_ACCESS_KEY_ID", s.s3("accesskey")), os.Setenv("AWS_SECRET_ACCESS_KEY", s.s3("secretkey")))
}

// bypassProxy exempts the API server from the registry's proxy. A gate needs that server, but the registry does not, so
// its NO_PROXY may leave it out.
func bypassProxy() error {
	server := os.Getenv("KUBERNETES_SERVICE_HOST")
	if server == "" {
		return nil
	}
	return os.Setenv("NO_PROXY", strings.TrimPrefix(cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))+","+server, ","))
}
