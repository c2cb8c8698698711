// Package storetest builds registry stores for tests: on the disk, in a bucket, or by pushing to a real registry.
// It spells out the layout for itself, so that it can catch the product's mistakes.
package storetest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The media types.
const (
	ImageType  = "application/vnd.oci.image.manifest.v1+json"
	IndexType  = "application/vnd.oci.image.index.v1+json"
	configType = "application/vnd.oci.image.config.v1+json"
	layerType  = "application/vnd.oci.image.layer.v1.tar"
)

// Content is a blob, or a manifest with all that it needs.
type Content struct {
	MediaType string
	Body      []byte
	Digest    string
	Blobs     []Content
	Children  []Content
	Subject   string
}

// Raw returns content with any media type and body.
func Raw(mediaType string, body []byte) Content {
	return Content{MediaType: mediaType, Body: body, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(body))}
}

// Layer is a blob.
func Layer(text string) Content { return Raw(layerType, []byte(text)) }

// Image has a configuration and a layer of its own, both made from name, above any shared layers.
func Image(name string, shared ...Content) Content { return image(name, "", shared) }

// Built is an Image whose configuration says when it was built.
func Built(name string, created time.Time) Content {
	return image(name, fmt.Sprintf(`"created":%q,`, created.Format(time.RFC3339)), nil)
}

func image(name, fields string, shared []Content) Content {
	const text = `{%s"architecture":"amd64","os":"linux","author":%q,"rootfs":{"type":"layers"}}`
	config := Raw(configType, fmt.Appendf(nil, text, fields, name))
	layers := append(slices.Clone(shared), Layer("layer of "+name))
	c := document(ImageType, map[string]any{"config": config.Descriptor(), "layers": descriptors(layers)})
	c.Blobs = append([]Content{config}, layers...)
	return c
}

// Index lists manifests.
func Index(children ...Content) Content {
	c := document(IndexType, map[string]any{"manifests": descriptors(children)})
	c.Children = children
	return c
}

// About returns c with its subject set, which makes it a referrer.
func (c Content) About(subject Content) Content {
	c = c.With("subject", subject.Descriptor())
	c.Subject = subject.Digest
	return c
}

// With is the manifest c with one field set.
func (c Content) With(field string, value any) Content {
	var fields map[string]any
	if err := json.Unmarshal(c.Body, &fields); err != nil {
		panic(err)
	}
	fields[field] = value
	changed := document(c.MediaType, fields)
	c.Body, c.Digest = changed.Body, changed.Digest
	return c
}

// Descriptor is how a manifest names c.
func (c Content) Descriptor() map[string]any {
	return map[string]any{"mediaType": c.MediaType, "digest": c.Digest, "size": len(c.Body)}
}

// FollowerTag returns the tag under which cosign attaches something to c. Without a suffix it is the OCI referrers
// fallback tag.
func (c Content) FollowerTag(suffix string) string {
	return strings.Replace(c.Digest, ":", "-", 1) + suffix
}

// All returns c and everything that it needs.
func (c Content) All() []Content {
	all := append([]Content{c}, c.Blobs...)
	for _, child := range c.Children {
		all = append(all, child.All()...)
	}
	return all
}

// Size adds up the distinct content of some images.
func Size(images ...Content) (bytes int64) {
	seen := map[string]bool{}
	for _, image := range images {
		for _, c := range image.All() {
			if !seen[c.Digest] {
				seen[c.Digest] = true
				bytes += int64(len(c.Body))
			}
		}
	}
	return bytes
}

func descriptors(contents []Content) []map[string]any {
	list := make([]map[string]any, len(contents))
	for i, c := range contents {
		list[i] = c.Descriptor()
	}
	return list
}

func document(mediaType string, fields map[string]any) Content {
	all := map[string]any{"schemaVersion": 2, "mediaType": mediaType}
	maps.Copy(all, fields)
	body, err := json.Marshal(all)
	if err != nil {
		panic(err)
	}
	return Raw(mediaType, body)
}
