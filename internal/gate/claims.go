package gate

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path"
	"strings"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

// claims gathers what one request relies on, and remembers the first failure.
type claims struct {
	root  layout.Root
	claim *claim.Claim
	// writes is set if the request changes the store.
	writes bool
	err    error
}

// take claims what r relies on; put is its body if it is a manifest.
func (c *claims) take(ctx context.Context, r request, put *putManifest) error {
	if r.route == routeOther || r.method == http.MethodOptions || r.route == routeBlob && r.method == http.MethodGet {
		return nil
	}
	repo := c.root.Resolve(r.repository)
	if c.writes {
		c.repository(ctx, r.repository, repo)
	}
	switch {
	case r.route == routeUpload:
		c.upload(ctx, repo, r)
	case r.tag != "":
		c.tag(ctx, repo, r.tag)
	case r.method == http.MethodDelete: // relies on nothing, and must not make its garbage look fresh
	case r.route == routeManifest:
		c.link(ctx, repo.Revision, r.digest)
	default:
		c.link(ctx, repo.Layer, r.digest)
	}
	if put != nil {
		c.link(ctx, repo.Revision, put.digest)
		c.references(ctx, repo, put.Manifest)
	}
	return c.err
}

// add claims things. A write marks them used at once, because the registry may finish it after the gate
// has died. A read marks them only if the registry accepts it, which is before its client learns anything.
func (c *claims) add(ctx context.Context, names ...string) {
	if !c.writes {
		c.reserve(ctx, names...)
	} else if c.err == nil {
		c.err = c.claim.Add(ctx, names...)
	}
}

// reserve goes on after a failure, because a read does too, and its use must still be recorded.
func (c *claims) reserve(ctx context.Context, names ...string) {
	for _, name := range names {
		c.err = cmp.Or(c.err, c.claim.Reserve(ctx, name))
	}
}

func (c *claims) repository(ctx context.Context, name string, repo layout.Repository) {
	c.add(ctx, string(repo))
	// A parent may be an empty repository, about to be removed from under the new directory.
	for name = path.Dir(name); name != "." && c.err == nil; name = path.Dir(name) {
		if strings.Count(name, "/") < maxAbsentParents || c.exists(name) {
			c.err = c.claim.Hold(ctx, string(c.root.Resolve(name)))
		}
	}
}

// maxAbsentParents keeps an invented name with hundreds of slashes from taking hundreds of locks.
const maxAbsentParents = 16

func (c *claims) exists(repository string) bool {
	_, err := os.Stat(c.root.Path(string(layout.Named(repository))))
	return err == nil
}

// link claims a link and its data. It reads the link only once it holds it, since only the link
// says under which digest the data is stored.
func (c *claims) link(ctx context.Context, dir func(layout.Digest) string, d layout.Digest) {
	if c.err != nil && c.writes {
		return
	}
	c.add(ctx, dir(d), layout.Blob(d))
	if target, err := c.root.ReadLink(dir(d)); err == nil && target != d {
		c.add(ctx, dir(target), layout.Blob(target))
	}
}

// tag claims a tag and its manifest, which a write is about to leave behind while others still pull it.
// Retention ranks tags by their mtimes, so not even a write marks one before the registry has accepted it.
func (c *claims) tag(ctx context.Context, repo layout.Repository, tag string) {
	c.reserve(ctx, repo.Tag(tag))
	if current, err := c.root.ReadLink(repo.Current(tag)); err == nil {
		c.link(ctx, repo.Revision, current)
	}
}

func (c *claims) upload(ctx context.Context, repo layout.Repository, r request) {
	if r.upload != "" {
		c.add(ctx, repo.Upload(r.upload))
	}
	if r.digest != "" {
		c.link(ctx, repo.Layer, r.digest)
	}
	if r.mount != "" {
		c.link(ctx, repo.Layer, r.mount)
		if r.from != "" {
			c.link(ctx, c.root.Resolve(r.from).Layer, r.mount)
		}
	}
}

// references claims only what m names itself: the collector reprieves whatever that needs in turn.
func (c *claims) references(ctx context.Context, repo layout.Repository, m manifest.Manifest) {
	for _, blob := range m.Blobs {
		c.link(ctx, repo.Layer, blob.Digest)
	}
	for _, child := range m.Children {
		c.link(ctx, repo.Revision, child.Digest)
		c.link(ctx, repo.Layer, child.Digest)
	}
	if m.Subject != "" {
		c.link(ctx, repo.Revision, m.Subject)
	}
}
