package objectstore

import (
	"context"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// askForVersioning ignores errors, because the permission to ask is optional and some servers have no versions.
func (s *scanner) askForVersioning(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, gatePatience.call)
	defer cancel()
	s.versioning, _ = s.bucket.s3.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &s.bucket.Bucket})
	return nil
}

// showsVersions reports whether an answer names a version or a delete marker.
func showsVersions(h http.Header) bool {
	version := h.Get("X-Amz-Version-Id")
	return version != "" && version != "null" || h.Get("X-Amz-Delete-Marker") == "true"
}

// keepsVersions trusts the headers only if the bucket would not say, because Garage names versions but keeps none.
func (s *scanner) keepsVersions() bool {
	if s.versioning == nil {
		return s.bucket.sawVersions.Load()
	}
	return s.versioning.Status == types.BucketVersioningStatusEnabled || s.versioning.Status == types.BucketVersioningStatusSuspended
}

func (s *scanner) warnOfVersions() {
	if s.keepsVersions() {
		s.Warn(s.bucket.Path(""), "versioning is on or suspended in this bucket, and Drydock deletes no versions. Give it two lifecycle rules: "+
			"NoncurrentVersionExpiration frees the space, and ExpiredObjectDeleteMarker removes the delete markers, which would pile up "+
			"under "+claimsDir+"/ and slow every listing. No rule may expire current versions")
	}
}

// KeepsVersions reports whether the latest Scan found that a delete may free no space.
func (s *Store) KeepsVersions() bool { return s.scanned != nil && s.scanned.keepsVersions() }
