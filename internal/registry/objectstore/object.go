package objectstore

import (
	"context"
	"fmt"
	"io"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// Resolve looks nothing up, because a bucket has no aliases.
func (*client) Resolve(repository string) layout.Repository { return layout.Named(repository) }

func (c *client) Stat(ctx context.Context, name string) (store.Info, error) {
	o, err := c.driver.Stat(ctx, c.root.Key(name))
	return store.Info{Size: o.Size, Modified: o.Modified}, c.failure("read", name, err)
}

func (c *client) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	content, _, err := c.get(ctx, name, limit)
	return content, err
}

// get returns an object's content and its description. The description is set even if the object is too large.
func (c *client) get(ctx context.Context, name string, limit int64) ([]byte, object, error) {
	content, found, err := c.driver.Get(ctx, c.root.Key(name), limit)
	if err != nil {
		return nil, object{}, c.failure("read", name, err)
	}
	o := object{name, found.Size, found.Modified, found.ETag}
	if o.size > limit {
		return nil, o, fmt.Errorf("%w: it has %d bytes, and the limit is %d", layout.ErrTooLarge, o.size, limit)
	}
	return content, o, nil
}

func (c *client) Copy(ctx context.Context, w io.Writer, name string) error {
	return c.failure("read", name, c.driver.Copy(ctx, w, c.root.Key(name)))
}

func (c *client) WriteFile(ctx context.Context, name string, content []byte) error {
	return c.put(ctx, name, content, driver.Conditions{})
}

func (c *client) put(ctx context.Context, name string, content []byte, conditions driver.Conditions) error {
	return c.failure("write", name, c.driver.Put(ctx, c.root.Key(name), content, conditions))
}

// WriteUnsynced is WriteFile, because a bucket has no faster way to write.
func (c *client) WriteUnsynced(ctx context.Context, name string, content []byte) error {
	return c.WriteFile(ctx, name, content)
}

func (c *client) Delete(ctx context.Context, name string) error {
	return c.failure("delete", name, c.driver.Delete(ctx, c.root.Key(name)))
}
