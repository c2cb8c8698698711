package gate

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

var digest = layout.DigestOf(nil)

var requests = map[string]request{
	"/v2/": {},
	"/v2/" + strings.Repeat("a/", 300) + "manifests/v1": {},
	"/v2/_catalog":                              {},
	"/v2/app/tags/list":                         {},
	"/v2/app/blobs/sha256:short":                {},
	"/v2/../app/manifests/v1":                   {},
	"/v2/app/blobs/uploads/..":                  {},
	"/v2/a/b/manifests/v1":                      {route: routeManifest, repository: "a/b", tag: "v1"},
	"/v2/a%2Fb/manifests/v1":                    {route: routeManifest, repository: "a/b", tag: "v1"},
	"/prefix/v2/v2/manifests/$D":                {route: routeManifest, repository: "v2", digest: digest},
	"/v2/blobs/uploads/manifests/blobs/$D":      {route: routeBlob, repository: "blobs/uploads/manifests", digest: digest},
	"/v2/app/blobs/uploads/id?digest=$D":        {route: routeUpload, repository: "app", upload: "id", digest: digest},
	"/v2/app/blobs/uploads/?mount=$D&from=a/b":  {route: routeUpload, repository: "app", mount: digest, from: "a/b"},
	"/v2/app/blobs/uploads/?mount=$D&from=../b": {route: routeUpload, repository: "app", mount: digest},
}

func TestParseRequest(t *testing.T) {
	for target, want := range requests {
		u, err := url.ParseRequestURI(strings.ReplaceAll(target, "$D", string(digest)))
		require.NoError(t, err)
		want.method = http.MethodPut
		require.Equal(t, want, parseRequest(http.MethodPut, u), target)
	}
}

// FuzzParseRequest checks that nothing a client sends makes the gate touch a path outside the repository.
func FuzzParseRequest(f *testing.F) {
	for target := range requests {
		f.Add(strings.ReplaceAll(target, "$D", string(digest)))
	}
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		r := parseRequest(http.MethodPut, u)
		if r.route == routeOther {
			require.Equal(t, request{method: http.MethodPut}, r)
			return
		}
		repo := layout.Named(r.repository)
		for _, name := range []string{repo.Tag("x" + r.tag), repo.Upload(cmp.Or(r.upload, "x")), layout.Named(cmp.Or(r.from, "x")).Tags()} {
			require.Equal(t, path.Clean(name), name)
		}
		require.NotContains(t, r.tag+r.upload, "/")
		require.NotContains(t, "/"+r.repository+"/"+r.from, "/_")
		for _, d := range []layout.Digest{r.digest, r.mount} {
			_, ok := layout.ParseDigest(string(d))
			require.True(t, ok || d == "")
		}
	})
}
