package sidecar

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	askTimeout = 15 * time.Second
	// maxListing bounds what is read of a catalog or a list of tags.
	maxListing = 8 << 20
)

// answer is what a client without credentials sees of a registry.
type answer struct {
	// certificate is nil for plain HTTP.
	certificate     *x509.Certificate
	wantsClientCert bool
	// status is that of /v2/, or 0 if the registry talks only to clients with a certificate.
	status    int
	challenge string
	// repository is one that has tags, or "" if none can be seen.
	repository string
}

// working reports whether this is how a registry answers, and not a proxy that cannot reach one.
func (a answer) working() bool {
	return a.status == http.StatusOK || a.status == http.StatusUnauthorized || a.status == 0
}

func (a answer) scheme() string {
	if a.certificate == nil {
		return "http"
	}
	return "https"
}

// difference says what a client would notice, or returns "".
func (a answer) difference(before answer) string {
	switch {
	case a.scheme() != before.scheme():
		return fmt.Sprintf("answers with %s instead of %s", strings.ToUpper(a.scheme()), strings.ToUpper(before.scheme()))
	case a.certificate != nil && !sameOrRenewed(a.certificate, before.certificate):
		return fmt.Sprintf("has another certificate (%s) than before (%s)", describe(a.certificate), describe(before.certificate))
	case a.wantsClientCert && !before.wantsClientCert:
		return "asks for a client certificate, and did not before"
	case !a.wantsClientCert && before.wantsClientCert:
		return "no longer asks for a client certificate"
	case a.status != before.status:
		return fmt.Sprintf("answers /v2/ with %s instead of %s", statusText(a.status), statusText(before.status))
	case a.challenge != before.challenge:
		return fmt.Sprintf("challenges with %q instead of %q", a.challenge, before.challenge)
	case before.repository != "" && a.repository != before.repository:
		return fmt.Sprintf("no longer has the tags of repository %s", before.repository)
	}
	return ""
}

// sameOrRenewed allows for a registry that has been running since before its certificate's renewal.
// Distribution reads the file only when it starts.
func sameOrRenewed(now, before *x509.Certificate) bool {
	sameNames := now.Subject.String() == before.Subject.String() && slices.Equal(now.DNSNames, before.DNSNames)
	return now.Equal(before) || sameNames && now.NotBefore.After(before.NotBefore)
}

func describe(c *x509.Certificate) string {
	return fmt.Sprintf("%s %v, serial number %s", c.Subject, c.DNSNames, c.SerialNumber)
}

func statusText(status int) string {
	if status == 0 {
		return "a failed handshake"
	}
	return fmt.Sprintf("status %d", status)
}

// asker puts questions to one registry. It sends no credentials.
type asker struct {
	client *http.Client
	base   url.URL
	// The handshake fills these in, also if it then fails.
	certificate     atomic.Pointer[x509.Certificate]
	wantsClientCert atomic.Bool
}

// ask finds out how a registry answers. Repository is the one to look for, or "" for any.
func ask(ctx context.Context, dial dialer, prefix, repository string) (answer, error) {
	a := newAsker(dial, prefix)
	defer a.client.CloseIdleConnections()
	reply, err := a.get(ctx, "", nil)
	if errors.Is(err, http.ErrSchemeMismatch) {
		a.base.Scheme = "http"
		reply, err = a.get(ctx, "", nil)
	}
	got := answer{certificate: a.certificate.Load(), wantsClientCert: a.wantsClientCert.Load(), status: reply.status, challenge: reply.challenge}
	if err != nil && !got.wantsClientCert {
		return got, err
	}
	if got.status != http.StatusOK {
		return got, nil
	}
	if repository == "" {
		got.repository = a.anyTagged(ctx)
		return got, nil
	}
	tagged, err := a.hasTags(ctx, repository)
	if tagged {
		got.repository = repository
	}
	return got, err
}

func newAsker(dial dialer, prefix string) *asker {
	// The host is the same for every pod, because a challenge may repeat it.
	a := &asker{base: url.URL{Scheme: "https", Host: "registry", Path: path.Join("/", prefix, "v2") + "/"}}
	a.client = &http.Client{
		Timeout:       askTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			TLSClientConfig: &tls.Config{
				// The certificate is compared and not trusted, and nothing secret is sent.
				InsecureSkipVerify: true,
				VerifyConnection: func(state tls.ConnectionState) error {
					a.certificate.Store(state.PeerCertificates[0])
					return nil
				},
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
					a.wantsClientCert.Store(true)
					return &tls.Certificate{}, nil
				},
			},
		},
	}
	return a
}

type reply struct {
	status    int
	challenge string
}

// listing is the body of a catalog or of a list of tags.
type listing struct{ Repositories, Tags []string }

// get requests what follows /v2/, and decodes a successful answer if into is not nil.
func (a *asker) get(ctx context.Context, below string, into *listing) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.base.String()+below, nil)
	if err != nil {
		return reply{}, err
	}
	// The gate adds this header, and a challenge may repeat it.
	request.Header.Set("X-Forwarded-Proto", a.base.Scheme)
	response, err := a.client.Do(request)
	if err != nil {
		return reply{}, cmp.Or(errors.Unwrap(err), err)
	}
	defer response.Body.Close()
	if into != nil && response.StatusCode == http.StatusOK {
		err = json.NewDecoder(io.LimitReader(response.Body, maxListing)).Decode(into)
	}
	return reply{response.StatusCode, strings.Join(response.Header.Values("WWW-Authenticate"), ", ")}, err
}

// anyTagged returns one of the first repositories that has tags. A large store's catalog may be too slow for that.
func (a *asker) anyTagged(ctx context.Context) string {
	var catalog listing
	if _, err := a.get(ctx, "_catalog?n=3", &catalog); err != nil {
		return ""
	}
	for _, repository := range catalog.Repositories[:min(len(catalog.Repositories), 3)] {
		if tagged, _ := a.hasTags(ctx, repository); tagged {
			return repository
		}
	}
	return ""
}

func (a *asker) hasTags(ctx context.Context, repository string) (bool, error) {
	var list listing
	escaped := (&url.URL{Path: repository}).EscapedPath()
	_, err := a.get(ctx, escaped+"/tags/list?n=1", &list)
	return len(list.Tags) > 0, err
}
