package server

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/api"
)

// TLS has the names and meanings of a registry's http.tls section. Without a certificate there is no TLS.
type TLS struct {
	Certificate, Key       string
	ClientCAs              []string
	ClientAuth, MinVersion string
}

var (
	versions    = map[string]uint16{"tls1.2": tls.VersionTLS12, "tls1.3": tls.VersionTLS13}
	clientAuths = map[string]tls.ClientAuthType{
		"request-client-cert": tls.RequestClientCert, "require-any-client-cert": tls.RequireAnyClientCert,
		"verify-client-cert-if-given": tls.VerifyClientCertIfGiven, "require-and-verify-client-cert": tls.RequireAndVerifyClientCert,
	}
)

func (t TLS) config(log zerolog.Logger) (config *tls.Config, err error) {
	switch {
	case t.Certificate+t.Key+t.ClientAuth+t.MinVersion == "" && len(t.ClientCAs) == 0:
		return config, nil
	case t.Certificate == "" || t.Key == "":
		return nil, api.BadInput("TLS needs both --tls-cert and --tls-key")
	case t.ClientAuth != "" && len(t.ClientCAs) == 0:
		return nil, api.BadInput("--tls-client-auth needs --tls-client-ca")
	}
	pair := &keyPair{certificateFile: t.Certificate, keyFile: t.Key, log: log}
	if err := pair.reload(); err != nil {
		return nil, api.BadInput("reading the TLS certificate: %v", err)
	}
	config = &tls.Config{GetCertificate: pair.get, MinVersion: tls.VersionTLS12}
	config.MinVersion, err = choose("--tls-min-version", versions, cmp.Or(t.MinVersion, "tls1.2"))
	if err != nil || len(t.ClientCAs) == 0 {
		return config, err
	}
	config.ClientCAs = x509.NewCertPool()
	for _, file := range t.ClientCAs {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, api.BadInput("--tls-client-ca: %v", err)
		}
		if !config.ClientCAs.AppendCertsFromPEM(text) {
			return nil, api.BadInput("--tls-client-ca: %s holds no certificate", file)
		}
	}
	config.ClientAuth, err = choose("--tls-client-auth", clientAuths, cmp.Or(t.ClientAuth, "require-and-verify-client-cert"))
	return config, err
}

func choose[T any](flag string, choices map[string]T, name string) (T, error) {
	choice, ok := choices[name]
	if !ok {
		return choice, api.BadInput("%s is %q; use one of %s", flag, name, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return choice, nil
}

// keyPair serves a certificate and reloads it when its files change.
type keyPair struct {
	certificateFile, keyFile string
	log                      zerolog.Logger

	mu      sync.Mutex
	tried   []byte
	current *tls.Certificate
}

// get falls back to the last valid pair, because a renewal writes the two files one after the other.
func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.reload(); err != nil {
		p.log.Warn().Err(err).Msg("cannot load the TLS certificate, so the previous one is still served")
	}
	return p.current, nil
}

// reload reads both files, which costs far less than the handshake, and parses them if they changed.
func (p *keyPair) reload() error {
	certificate, certificateErr := os.ReadFile(p.certificateFile)
	key, keyErr := os.ReadFile(p.keyFile)
	both := slices.Concat(certificate, key)
	if p.current != nil && bytes.Equal(both, p.tried) {
		return nil
	}
	p.tried = both
	if err := errors.Join(certificateErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err == nil {
		p.current = &pair
	}
	return err
}
