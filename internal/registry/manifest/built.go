package manifest

import (
	"encoding/json"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// Build is when an image says that it was built.
type Build struct {
	// Time is zero if the image does not say.
	Time time.Time
	// Source is the blob that says so. An index shares it with one of its images.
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

// ReadBuild finds the date of a stored manifest: its configuration's, or else its annotation's. An index
// has that of its first entry: builders list attestations, which have none, after the images.
func ReadBuild(root layout.Root, d layout.Digest) Build {
	for range MaxDepth {
		own := readDated(root, d)
		if len(own.Manifests) == 0 {
			config, _ := layout.ParseDigest(own.Config.Digest)
			if created := readDated(root, config).Created; !created.IsZero() {
				return Build{created, config}
			}
			return Build{own.Annotations.Created, d}
		}
		d, _ = layout.ParseDigest(own.Manifests[0].Digest)
	}
	return Build{}
}

// readDated takes a blob that cannot be read or parsed for one without a date.
func readDated(root layout.Root, d layout.Digest) (doc dated) {
	if d == "" {
		return doc
	}
	content, _ := root.ReadFile(layout.Blob(d)+"/"+layout.Data, MaxSize) // no content is no JSON
	if json.Unmarshal(content, &doc) != nil {
		return dated{}
	}
	return doc
}
