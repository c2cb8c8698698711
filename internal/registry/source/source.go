// Package source fetches blobs and manifests by digest from other registries. It logs in as Docker or Podman would, and
// nothing that it returns quotes a login, a registry's answer or a signed URL.
package source

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

const (
	// patience is how long a source may be silent.
	patience = time.Minute
	// mostRepositories limits under how many names one source is asked for one blob. A base layer may have thousands.
	mostRepositories = 20
)

// source is a registry, and a path in it that may be empty.
type source struct {
	registry   name.Registry
	text, path string
	// cleartext is set if a login may be sent without TLS.
	cleartext bool
	puller    *remote.Puller
	// unreachable is set once the registry has given no answer, so that the other blobs do not wait for it too.
	unreachable atomic.Bool
}

// Validate returns a BadInput error unless the text is HOST or HOST/PATH, with or without a scheme.
func Validate(text string) error {
	_, err := parse(text)
	return err
}

func parse(text string) (*source, error) {
	if strings.ContainsAny(text, "@?") { // The text is not repeated, because it may hold a password.
		return nil, api.BadInput("a registry to repair from must hold no login, digest or query; write it as HOST or HOST/PATH")
	}
	var options []name.Option
	rest, plain := strings.CutPrefix(text, "http://")
	if plain {
		options = append(options, name.Insecure)
	}
	host, below, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(rest, "https://"), "/"), "/")
	registry, err := name.NewRegistry(host, options...)
	if err != nil || host == "" || strings.HasSuffix(host, ":") || below != "" && !layout.IsRepository(below) {
		return nil, api.BadInput("%.200q is not a registry to repair from; write it as HOST or HOST/PATH, such as mirror.example.com", text)
	}
	hostname := (&url.URL{Host: host}).Hostname()
	cleartext := plain || hostname == "localhost" || net.ParseIP(hostname).IsLoopback()
	return &source{registry: registry, text: text, path: below, cleartext: cleartext}, nil
}

// loginGuard sends no login without TLS. The library falls back to HTTP for private addresses, whatever the scheme.
type loginGuard struct{ network http.RoundTripper }

func (g loginGuard) RoundTrip(r *http.Request) (*http.Response, error) {
	hasLogin := r.Header.Get("Authorization") != "" || r.Method == http.MethodPost // A POST asks for a token.
	if r.URL.Scheme == "https" || !hasLogin {
		return g.network.RoundTrip(r)
	}
	if r.Body != nil {
		_ = r.Body.Close()
	}
	return nil, errors.New("it wants a login without TLS; mend its TLS, or allow that by writing it as http://HOST")
}

// Set is a list of sources, which are asked in order. It is safe for concurrent use.
type Set struct {
	sources []*source
	warn    func(source, message string)
}

// New accesses no registry yet. The authorities are PEM certificates to trust besides the system's, and may be empty. A
// source that fails, other than by lacking what it is asked for, gets a warning.
func New(texts []string, authorities []byte, warn func(source, message string)) (*Set, error) {
	network := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: patience / 4}).DialContext,
		TLSHandshakeTimeout: patience / 4, ResponseHeaderTimeout: patience,
	}
	if len(authorities) > 0 {
		trusted, err := x509.SystemCertPool()
		if err != nil || !trusted.AppendCertsFromPEM(authorities) {
			return nil, api.BadInput("the ca.crt of the target's repairSecret cannot be used; it must hold certificates in PEM")
		}
		network.TLSClientConfig = &tls.Config{RootCAs: trusted}
	}
	return over(network, texts, warn)
}

func over(network http.RoundTripper, texts []string, warn func(source, message string)) (*Set, error) {
	s := &Set{warn: warn}
	for _, text := range texts {
		from, err := parse(text)
		if err != nil {
			return nil, err
		}
		route := network
		if !from.cleartext {
			route = loginGuard{network}
		}
		if from.puller, err = remote.NewPuller(remote.WithTransport(route), remote.WithAuthFromKeychain(discreetKeychain{})); err != nil {
			return nil, err
		}
		s.sources = append(s.sources, from)
	}
	return s, nil
}

// discreetKeychain hides why a file of logins cannot be read, because a parser's error may quote it.
type discreetKeychain struct{}

func (discreetKeychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	login, err := authn.DefaultKeychain.Resolve(target)
	if err != nil {
		return nil, errors.New("the login cannot be read from the target's repairSecret, or with --root from Docker's config.json")
	}
	return login, nil
}

// places yields where content of these repositories may be: under each name below a source's path, and in that path itself.
func (s *Set) places(repositories []string, d layout.Digest) iter.Seq2[*source, name.Digest] {
	return func(yield func(*source, name.Digest) bool) {
		for _, from := range s.sources {
			var names []string
			for _, repository := range repositories[:min(len(repositories), mostRepositories)] {
				names = append(names, path.Join(from.path, repository))
			}
			if from.path != "" {
				names = append(names, from.path)
			}
			for _, repository := range names {
				if !from.unreachable.Load() && !yield(from, from.registry.Repo(repository).Digest(string(d))) {
					return
				}
			}
		}
	}
}

// Manifest returns a manifest's verified bytes and the repository that had them, or nil if no source has.
func (s *Set) Manifest(ctx context.Context, repository string, d layout.Digest) (content []byte, from string) {
	for source, ref := range s.places([]string{repository}, d) {
		limited, cancel := context.WithTimeout(ctx, 2*patience)
		found, err := source.puller.Get(limited, ref) // This verifies the digest.
		cancel()
		if err == nil {
			return manifest.Payload(found.Manifest), ref.Context().Name()
		}
		s.report(ctx, source, ref, err)
	}
	return nil, ""
}

// Find returns the first repository that says that it has a blob, or "".
func (s *Set) Find(ctx context.Context, repositories []string, d layout.Digest) (from string) {
	for source, ref := range s.places(repositories, d) {
		blob, err := source.puller.Layer(ctx, ref)
		if err == nil {
			_, err = blob.Size()
		}
		if err == nil {
			return ref.Context().Name()
		}
		s.report(ctx, source, ref, err)
	}
	return ""
}

// Blob calls write with one source's bytes after another, until it succeeds, and returns that source's repository. It returns
// "" if none has the blob. The error is one of write that was not the source's fault. The size is 0 if it is unknown.
func (s *Set) Blob(
	ctx context.Context, repositories []string, d layout.Digest, size int64, write func(io.Reader) error,
) (from string, err error) {
	for source, ref := range s.places(repositories, d) {
		fetchErr, writeErr := source.download(ctx, ref, size, write)
		if fetchErr == nil {
			return ref.Context().Name(), writeErr
		}
		s.report(ctx, source, ref, fetchErr)
	}
	return "", nil
}

func (s *source) download(ctx context.Context, ref name.Digest, size int64, write func(io.Reader) error) (fetchErr, writeErr error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	blob, err := s.puller.Layer(ctx, ref)
	if err != nil {
		return err, nil
	}
	body, err := blob.Compressed() // These are the bytes as they are stored, and their digest is verified at their end.
	if err != nil {
		return err, nil
	}
	defer body.Close()
	guarded := &guardedBody{body: body, size: size, abort: cancel}
	writeErr = write(guarded)
	return guarded.err, writeErr
}

// guardedBody ends a download that stalls, or that would fill the volume. It remembers why the download failed.
type guardedBody struct {
	body       io.Reader
	size, read int64
	abort      func()
	err        error
}

func (g *guardedBody) Read(p []byte) (int, error) {
	stalled := time.AfterFunc(patience, g.abort)
	n, err := g.body.Read(p)
	g.read += int64(n)
	switch {
	case !stalled.Stop():
		err = fmt.Errorf("it sent nothing for %s", api.Duration(patience))
	case g.size > 0 && g.read > g.size:
		err = fmt.Errorf("it sent more than the blob's %d bytes", g.size)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		g.err = err
	}
	return n, err
}

// report warns of a source's failure, unless that only lacks the content.
func (s *Set) report(ctx context.Context, from *source, ref name.Digest, err error) {
	answer, answered := errors.AsType[*transport.Error](err)
	request, unanswered := errors.AsType[*url.Error](err)
	switch {
	case ctx.Err() != nil, answered && answer.StatusCode == http.StatusNotFound:
	case answered && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden):
		s.warn(ref.Context().Name(), fmt.Sprintf("this registry answered %d, so it lacks the repository or needs another login; "+
			"put one in the target's repairSecret, or with --root run docker login", answer.StatusCode))
	case answered:
		s.warn(ref.Context().Name(), fmt.Sprintf("this registry answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode)))
	case unanswered:
		from.unreachable.Store(true)
		s.warn(from.text, fmt.Sprintf("this registry cannot be reached, so it was not asked again: %v", request.Err))
	default:
		problem, _, _ := strings.Cut(err.Error(), "\n") // Later lines may quote an answer.
		s.warn(ref.String(), "this copy was not used: "+problem)
	}
}
