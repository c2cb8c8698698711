package objectstore

import (
	"context"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// askForVersioning does not wait long, because the answer only improves the report.
func (s *scanner) askForVersioning(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, gatePatience.Call)
	defer cancel()
	s.versioning = s.bucket.driver.Versioning(ctx)
	return nil
}

// keepsVersions trusts the headers only if the bucket would not say, because Garage names versions but keeps none.
func (s *scanner) keepsVersions() bool {
	if s.versioning == driver.VersioningUnknown {
		return s.bucket.driver.Traits().NamesVersions
	}
	return s.versioning == driver.VersioningOn
}

func (s *scanner) warnOfVersions() {
	if s.keepsVersions() {
		s.Warn(s.bucket.Path(""), "versioning is on or suspended in this bucket, and Drydock deletes no versions. "+
			"Give it two lifecycle rules: NoncurrentVersionExpiration frees the space, and ExpiredObjectDeleteMarker removes "+
			"the delete markers, which would pile up under "+claimsDir+"/ and slow every listing. "+
			"No rule may expire current versions")
	}
}

// KeepsVersions reports whether the latest Scan found that a delete may free no space.
func (s *Store) KeepsVersions() bool { return s.scanned != nil && s.scanned.keepsVersions() }
