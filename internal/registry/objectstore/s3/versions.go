package s3

import (
	"context"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// Versioning counts suspended versioning as on, because the versions that exist stay.
func (d *Driver) Versioning(ctx context.Context) driver.Versioning {
	out, err := d.s3.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &d.root.Bucket})
	switch {
	case err != nil:
		return driver.VersioningUnknown
	case out.Status == types.BucketVersioningStatusEnabled, out.Status == types.BucketVersioningStatusSuspended:
		return driver.VersioningOn
	}
	return driver.VersioningOff
}

// showsVersions reports whether an answer names a version or a delete marker.
func showsVersions(h http.Header) bool {
	version := h.Get("X-Amz-Version-Id")
	return version != "" && version != "null" || h.Get("X-Amz-Delete-Marker") == "true"
}
