// Package manifest finds what a manifest refers to, in every format that Distribution has stored.
package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// The gate refuses a manifest that exceeds these limits, and the collector keeps one that is already stored.
const (
	MaxSize       = 4 << 20
	MaxDepth      = 32     // This limits both nested indexes and nested JSON values.
	MaxReferences = 10_000 // Each costs the gate system calls before the client is authenticated.
)

// These errors say why a manifest's references may be incomplete.
var (
	ErrUnknownKind = errors.New("the manifest is of an unknown kind")
	ErrTooDeep     = fmt.Errorf("the manifest is nested more than %d deep", MaxDepth)
	ErrTooMany     = fmt.Errorf("the manifest has more than %d references", MaxReferences)
	ErrCorrupt     = errors.New("the content does not match its digest")
)

// Reference is a blob or manifest that a manifest names.
type Reference struct {
	Digest layout.Digest
	// Size is 0 if the manifest does not say.
	Size int64
	// External content is fetched from elsewhere, so the registry need not have it.
	External bool
	// NoManifest is set for an index's entry whose media type is not that of a manifest.
	NoManifest bool
}

// Manifest is what a manifest refers to.
type Manifest struct {
	// Blobs are the configuration and the layers.
	Blobs []Reference
	// Config is the configuration's digest, if there is one. It is the last of the Blobs.
	Config layout.Digest
	// Children are the entries of an index. They are manifests, or in BuildKit's caches, blobs.
	Children []Reference
	Subject  layout.Digest
	// Plain is set if the kind is known, and all references are in that kind's own fields. The registry checks no others.
	Plain bool
	// Mentions are all digests in the text of a stored manifest that could not be parsed.
	Mentions []layout.Digest
}

type descriptor struct {
	MediaType string   `json:"mediaType"`
	Digest    string   `json:"digest"`
	BlobSum   string   `json:"blobSum"`
	Size      int64    `json:"size"`
	URLs      []string `json:"urls"`
}

// document has the fields of every kind of manifest. The registry tells kinds apart by the request's Content-Type, but
// does not store it.
type document struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	Config        descriptor   `json:"config"`
	Subject       descriptor   `json:"subject"`
	Layers        []descriptor `json:"layers"`
	FSLayers      []descriptor `json:"fsLayers"`
	Blobs         []descriptor `json:"blobs"`
	Manifests     []descriptor `json:"manifests"`
}

var mediaTypes = []string{
	"application/vnd.oci.image.manifest.v1+json",
	"application/vnd.oci.image.index.v1+json",
	"application/vnd.docker.distribution.manifest.v2+json",
	"application/vnd.docker.distribution.manifest.list.v2+json",
}

// Parse reads a manifest. With ErrUnknownKind it also returns the references that it recognised.
func Parse(content []byte) (Manifest, error) {
	if err := checkShape(content); err != nil {
		return Manifest{}, err
	}
	var doc document
	if err := json.Unmarshal(content, &doc); err != nil {
		return Manifest{}, fmt.Errorf("parsing the manifest: %w", err)
	}
	if len(doc.Layers)+len(doc.FSLayers)+len(doc.Blobs)+len(doc.Manifests) > MaxReferences {
		return Manifest{}, ErrTooMany
	}
	blobs := slices.Concat(doc.Layers, doc.FSLayers, doc.Blobs)
	if doc.Config.Digest != "" {
		blobs = append(blobs, doc.Config)
	}
	m := Manifest{Blobs: references(blobs, false), Children: references(doc.Manifests, true)}
	m.Config, _ = layout.ParseDigest(doc.Config.Digest)
	m.Subject, _ = layout.ParseDigest(doc.Subject.Digest)
	if !doc.known() || len(m.Blobs) < len(blobs) || len(m.Children) < len(doc.Manifests) {
		return m, ErrUnknownKind
	}
	m.Plain = doc.plain()
	return m, nil
}

func (d *document) plain() bool {
	current := slices.Concat(d.Layers, d.Manifests, []descriptor{d.Config})
	isImage := d.Config.Digest != "" || len(d.Layers) > 0
	switch {
	case len(d.Blobs) > 0, slices.ContainsFunc(current, func(d descriptor) bool { return d.BlobSum != "" }):
		return false
	case d.SchemaVersion == 1:
		return !isImage && len(d.Manifests) == 0 && !slices.ContainsFunc(d.FSLayers, func(d descriptor) bool { return d.Digest != "" })
	}
	return len(d.FSLayers) == 0 && (!isImage || len(d.Manifests) == 0)
}

func (d *document) known() bool {
	switch {
	case d.SchemaVersion == 1:
		return d.FSLayers != nil
	case d.SchemaVersion != 2:
		return false
	case d.MediaType == "":
		return d.Manifests != nil || d.Config.Digest != ""
	}
	return slices.Contains(mediaTypes, d.MediaType)
}

func references(descriptors []descriptor, listed bool) []Reference {
	found := make([]Reference, 0, len(descriptors))
	for _, d := range descriptors {
		external := len(d.URLs) > 0 || strings.Contains(d.MediaType, ".foreign.") ||
			strings.Contains(d.MediaType, ".nondistributable.")
		noManifest := listed && d.MediaType != "" && !strings.Contains(d.MediaType, ".manifest.") && !strings.Contains(d.MediaType, ".index.")
		for _, text := range []string{d.Digest, d.BlobSum} {
			digest, ok := layout.ParseDigest(text)
			if ok {
				found = append(found, Reference{Digest: digest, Size: d.Size, External: external, NoManifest: noManifest})
			}
		}
	}
	return found
}

// checkShape applies the limits before decoding allocates anything.
func checkShape(content []byte) error {
	if len(content) > MaxSize {
		return layout.ErrTooLarge
	}
	depth, entries, quoted := 0, 0, false
	for i := 0; i < len(content); i++ {
		c := content[i]
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			depth++
			if depth > MaxDepth {
				return ErrTooDeep
			}
		case c == '}' || c == ']':
			depth--
		case c == ',' && depth == 2:
			entries++
			if entries > 4*MaxReferences { // The bound is loose, because annotations are counted too.
				return ErrTooMany
			}
		}
	}
	return nil
}

// Source reads files from a registry's store. A store.Reader is one.
type Source interface {
	ReadFile(ctx context.Context, name string, limit int64) ([]byte, error)
}

// Read parses a stored manifest and verifies its digest. If either fails, the result's Mentions lists every digest in
// the text.
func Read(ctx context.Context, source Source, d layout.Digest) (Manifest, error) {
	content, err := source.ReadFile(ctx, layout.BlobData(d), MaxSize)
	if err != nil {
		return Manifest{}, err
	}
	m, err := Parse(content)
	h := d.NewHash()
	h.Write(Payload(content))
	if !d.Matches(h) && layout.DigestOf(content) != d {
		m, err = Manifest{}, ErrCorrupt
	}
	if err != nil {
		for _, text := range anyDigest.FindAll(content, -1) {
			m.Mentions = append(m.Mentions, layout.Digest(text))
		}
	}
	return m, err
}

var anyDigest = regexp.MustCompile(`sha(?:256:[0-9a-f]{64}|384:[0-9a-f]{96}|512:[0-9a-f]{128})`)
