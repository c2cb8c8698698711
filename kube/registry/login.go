package registry

import (
	"regexp"
	"slices"
)

// loginVariables choose how clients log in. None of them holds a credential.
var loginVariables = regexp.MustCompile(`^REGISTRY_AUTH(_(HTPASSWD|TOKEN)(_REALM)?)?$`)

// OnlyCertificatesLogIn reports whether the registry demands client certificates, and is not known to ask for a password
// or a token as well.
func (r *Registry) OnlyCertificatesLogIn() bool {
	optional := r.TLS.ClientAuth == "request-client-cert" || r.TLS.ClientAuth == "verify-client-cert-if-given"
	if r.TLS.Certificate == "" || len(r.TLS.ClientCAs) == 0 || optional {
		return false
	}
	login := settings{"auth": r.settings.get("auth")}
	if login.apply(r.env, loginVariables) != nil {
		return true
	}
	return !slices.ContainsFunc(login.keys("auth"), func(kind string) bool { return kind == "htpasswd" || kind == "token" })
}
