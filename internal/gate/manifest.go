package gate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
)

var errManifestTooLarge = fmt.Errorf("the manifest is larger than %d MiB", manifest.MaxSize>>20)

// putManifest is the body of a manifest PUT.
type putManifest struct {
	manifest.Manifest
	digest layout.Digest
}

// readManifest parses the body of r and puts it back. What cannot be parsed cannot be claimed, and is an error.
func readManifest(root layout.Root, r *http.Request) (*putManifest, error) {
	if r.ContentLength > manifest.MaxSize {
		return nil, errManifestTooLarge
	}
	content, err := io.ReadAll(io.LimitReader(r.Body, manifest.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading the manifest: %w", err)
	}
	if len(content) > manifest.MaxSize {
		return nil, errManifestTooLarge
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(content)), int64(len(content)), nil
	r.Header.Del("Expect") // already answered, by reading

	payload := manifest.Payload(content)
	m, err := manifest.Parse(payload)
	if err != nil && !errors.Is(err, manifest.ErrUnknownKind) { // kinds are for the registry to judge
		return nil, err
	}
	if nestsTooDeep(root, m) {
		return nil, manifest.ErrTooDeep
	}
	return &putManifest{Manifest: m, digest: layout.DigestOf(payload)}, nil
}

// nestsTooDeep follows an index through the store, one level at a time.
func nestsTooDeep(root layout.Root, m manifest.Manifest) bool {
	level := m.Children
	for depth := 1; len(level) > 0; depth++ {
		if depth > manifest.MaxDepth {
			return true
		}
		var next []manifest.Reference
		seen := map[layout.Digest]bool{}
		for _, child := range level {
			if !seen[child.Digest] {
				seen[child.Digest] = true
				stored, _ := manifest.Read(root, child.Digest) // a missing child is for the registry to judge
				next = append(next, stored.Children...)
			}
		}
		level = next
	}
	return false
}
