package drivertest

import (
	"context"
	"io"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// Upload is one request, however long the content is.
func (d *Driver) Upload(ctx context.Context, key string, content io.Reader) error {
	whole, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return d.Put(ctx, key, whole, driver.Conditions{})
}
