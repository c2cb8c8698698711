package manifest

import (
	"context"
	"encoding/json"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// Build is when an image says that it was built.
type Build struct {
	// Time is zero if the image does not say.
	Time time.Time
	// Source is the blob that holds the date. An index has the same Source as its first image.
	Source layout.Digest
}

// dated has the fields in which a manifest or a configuration gives a date, or leads to one that does.
type dated struct {
	Created     time.Time `json:"created"`
	Annotations struct {
		Created time.Time `json:"org.opencontainers.image.created"`
	} `json:"annotations"`
	Config    descriptor   `json:"config"`
	Manifests []descriptor `json:"manifests"`
}

// ReadBuild returns a stored manifest's build date, from its configuration or else from its annotation. An index gets
// the date of its first entry, because builders list attestations, which have no date, after the images. If the caller
// knows that configuration, and it has a date, the manifest is not read.
func ReadBuild(ctx context.Context, source Source, d, knownConfig layout.Digest) Build {
	if created := readDated(ctx, source, knownConfig).Created; !created.IsZero() {
		return Build{created, knownConfig}
	}
	for range MaxDepth {
		own := readDated(ctx, source, d)
		if len(own.Manifests) > 0 {
			d, _ = layout.ParseDigest(own.Manifests[0].Digest)
			continue
		}
		if config, _ := layout.ParseDigest(own.Config.Digest); config != knownConfig {
			if created := readDated(ctx, source, config).Created; !created.IsZero() {
				return Build{created, config}
			}
		}
		return Build{own.Annotations.Created, d}
	}
	return Build{}
}

// readDated returns no dates for a blob that cannot be read or parsed.
func readDated(ctx context.Context, source Source, d layout.Digest) (doc dated) {
	if d == "" {
		return doc
	}
	content, _ := source.ReadFile(ctx, layout.BlobData(d), MaxSize) // After an error the content is empty, and parsing it fails.
	if json.Unmarshal(content, &doc) != nil {
		return dated{}
	}
	return doc
}
