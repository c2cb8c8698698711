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
	// maxListing is the most bytes that are read from a catalog or a list of tags.
	maxListing = 8 << 20
)

// answer is what a client without credentials can observe about a registry.
type answer struct {
	// certificate is nil for plain HTTP.
	certificate     *x509.Certificate
	wantsClientCert bool
	// status is the HTTP status of /v2/, or 0 if the registry requires a client certificate.
	status    int
	challenge string
	// repository is the name of a repository that has tags, or "" if none is visible.
	repository string
}

// working reports whether the answer looks like a registry's, rather than that of a proxy that cannot reach one.
func (a answer) working() bool {
	return a.status == http.StatusOK || a.status == http.StatusUnauthorized || a.status == 0
}

func (a answer) scheme() string {
	if a.certificate == nil {
		return "http"
	}
	return "https"
}

// difference describes a change that a client would notice, or returns "" if there is none.
func (a answer) difference(before answer) string {
	switch {
	case a.scheme() != before.scheme():
		return fmt.Sprintf("answers with %s instead of %s", strings.ToUpper(a.scheme()), strings.ToUpper(before.scheme()))
	case a.certificate != nil && !sameOrRenewed(a.certificate, before.certificate):
		return fmt.Sprintf("has another certificate (%s) instead of the previous one (%s)",
			describe(a.certificate), describe(before.certificate))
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

// sameOrRenewed reports whether a certificate is the earlier one or a renewal of it. Distribution reads the file only
// when it starts, so a restart can bring a certificate that was renewed long ago.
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

// asker sends requests to one registry, without credentials.
type asker struct {
	client *http.Client
	base   url.URL
	// The TLS handshake sets these two fields, even if it then fails.
	certificate     atomic.Pointer[x509.Certificate]
	wantsClientCert atomic.Bool
}

// ask finds out how a registry answers. It looks for tags in the given repository, or in any if that is "".
func ask(ctx context.Context, dial dialer, prefix, repository string) (answer, error) {
	a := newAsker(dial, prefix)
	defer a.client.CloseIdleConnections()
	reply, err := a.get(ctx, "", nil)
	if errors.Is(err, http.ErrSchemeMismatch) {
		a.base.Scheme = "http"
		reply, err = a.get(ctx, "", nil)
	}
	got := answer{
		certificate: a.certificate.Load(), wantsClientCert: a.wantsClientCert.Load(), status: reply.status, challenge: reply.challenge,
	}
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
	// The same host name is used for every pod, because the WWW-Authenticate challenge may echo it.
	a := &asker{base: url.URL{Scheme: "https", Host: "registry", Path: path.Join("/", prefix, "v2") + "/"}}
	a.client = &http.Client{
		Timeout:       askTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			TLSClientConfig: &tls.Config{
				// Verification is unnecessary: the certificate is only compared, and nothing secret is sent.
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

// get requests a path below /v2/. If into is not nil, it decodes a successful response into it.
func (a *asker) get(ctx context.Context, below string, into *listing) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.base.String()+below, nil)
	if err != nil {
		return reply{}, err
	}
	// The gate adds this header, and the challenge may echo it. Sending it always keeps the answers comparable.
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

// anyTagged returns one of the catalog's first three repositories that has tags. It returns "" if there is none, or if
// the request fails, as it may when the catalog of a large store is too slow.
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
