package gate

import (
	"context"
	"net/http"
	"path"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

// claims gathers what one request relies on. After the first failure it does nothing more.
type claims struct {
	root  layout.Root
	claim *claim.Claim
	err   error
}

// take claims what r relies on; put is its body if it is a manifest.
func (c *claims) take(ctx context.Context, r request, put *putManifest) error {
	if r.route == routeOther || r.route == routeBlob && r.method == http.MethodGet {
		return nil
	}
	repo := c.root.Resolve(r.repository)
	if r.writes() {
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

func (c *claims) add(ctx context.Context, names ...string) {
	if c.err == nil {
		c.err = c.claim.Add(ctx, names...)
	}
}

func (c *claims) repository(ctx context.Context, name string, repo layout.Repository) {
	c.add(ctx, string(repo))
	// A parent may be an empty repository, about to be removed from under the new directory.
	for name = path.Dir(name); name != "." && c.err == nil; name = path.Dir(name) {
		c.err = c.claim.Hold(ctx, string(c.root.Resolve(name)))
	}
}

// link claims a link and its data. It reads the link only once it holds it, since only the link
// says under which digest the data is stored.
func (c *claims) link(ctx context.Context, dir func(layout.Digest) string, d layout.Digest) {
	c.add(ctx, dir(d), layout.Blob(d))
	if target, err := c.root.ReadLink(dir(d)); err == nil && target != d {
		c.add(ctx, dir(target), layout.Blob(target))
	}
}

// tag claims a tag and its manifest, which a write is about to leave behind while others still pull it.
func (c *claims) tag(ctx context.Context, repo layout.Repository, tag string) {
	c.add(ctx, repo.Tag(tag))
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
