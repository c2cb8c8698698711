package objectstore

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// multipart is an unfinished multipart upload. The registry keeps an upload's bytes in one, and copies a large blob
// through one. No listing of keys shows them, and the registry's own purging of uploads never aborts them.
type multipart struct {
	// object has the size of all parts, and the time of the latest. That time is zero if it is not known.
	object
	id string
}

// listMultiparts returns the multipart uploads whose names begin with prefix.
func (c *client) listMultiparts(ctx context.Context, prefix string) ([]multipart, error) {
	listed, err := c.driver.Multiparts(ctx, c.root.Key(prefix))
	if err != nil {
		return nil, c.failure("list the multipart uploads in", prefix, err)
	}
	var found []multipart
	for _, u := range listed {
		if name, ok := strings.CutPrefix(u.Key, c.root.Key("")); ok {
			found = append(found, multipart{object{name: name, modified: u.Began}, u.ID})
		}
	}
	err = each(ctx, len(found), connections, func(ctx context.Context, i int) error { return c.measure(ctx, &found[i]) })
	return found, err
}

// findOmittedMultiparts asks by name for the multipart upload of each upload that seems to have none. MinIO lists them
// only by their whole key.
func (r *repositoryScanner) findOmittedMultiparts(ctx context.Context) error {
	listed := map[string]bool{}
	for _, m := range r.multiparts {
		listed[m.name] = true
	}
	var omitted []string
	for _, n := range r.uploadNodes {
		if name := n.Dir() + "/" + layout.Data; !listed[name] {
			omitted = append(omitted, name)
		}
	}
	return each(ctx, len(omitted), connections, func(ctx context.Context, i int) error {
		found, err := r.bucket.listMultiparts(ctx, omitted[i])
		found = slices.DeleteFunc(found, func(m multipart) bool { return m.name != omitted[i] })
		r.mu.Lock()
		defer r.mu.Unlock()
		r.uploads[path.Dir(omitted[i])], r.multiparts = found, append(r.multiparts, found...)
		return err
	})
}

func (c *client) measure(ctx context.Context, m *multipart) error {
	size, written, err := c.driver.Measure(ctx, driver.Multipart{Key: c.root.Key(m.name), ID: m.id})
	if vanished(err) { // The upload has just been completed or aborted, so it is in use.
		written, err = c.now(), nil
	}
	m.size = size
	if written.After(m.modified) {
		m.modified = written
	}
	return c.failure("list the parts of", m.name, err)
}

func (c *client) abort(ctx context.Context, p *driver.Permit, m multipart) error {
	err := c.driver.Abort(ctx, p, driver.Multipart{Key: c.root.Key(m.name), ID: m.id})
	return c.failure("abort the multipart upload of", m.name, err)
}
