package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/manifest"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// proveLink returns the only value that the link of a layer or manifest can have, or "". A link that is named by a SHA-256
// holds that name. Any other leads to one of the repository's blobs, and only that blob has the name's hash.
func (e *examination) proveLink(ctx context.Context, dirOf func(layout.Digest) string, ref manifest.Reference) layout.Digest {
	if ref.Digest.Algorithm() == layout.Canonical {
		return ref.Digest
	}
	sums, _ := e.store.List(ctx, path.Dir(dirOf(layout.DigestOf(nil)))) // What cannot be listed proves nothing.
	for _, sum := range sums {
		d, ok := layout.ParseDigest(layout.Canonical + ":" + sum)
		if !ok {
			continue
		}
		info, err := e.store.Stat(ctx, layout.BlobData(d))
		if err == nil && (ref.Size == 0 || info.Size == ref.Size) && e.verifier.hashOnce(ctx, d, ref.Digest) == nil {
			return d
		}
	}
	return ""
}

var startOfDigest = regexp.MustCompile(`^sha\d+:[0-9a-f]+$`)

// proveTag returns the only image that a tag with a faulty link can have pointed at, or else what to do. The registry adds
// an image to the tag's history before it writes the link, so the image is one of those, and begins with whatever is left
// of the link. Times prove nothing, because a copy of the store changes them.
func proveTag(ctx context.Context, s store.Reader, tag *graph.Node) (image layout.Digest, obstacle string) {
	var history []layout.Digest
	for _, algorithm := range layout.Algorithms {
		sums, err := s.List(ctx, tag.Dir()+"/index/"+algorithm)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Sprintf("the tag's history cannot be read (%v); make it readable, and repair again", layout.WithoutPath(err))
		}
		for _, sum := range sums {
			if d, ok := layout.ParseDigest(algorithm + ":" + sum); ok {
				history = append(history, d)
			}
		}
	}
	content, _ := s.ReadFile(ctx, tag.Dir()+"/"+layout.CurrentLink, layout.MaxLinkSize) // The link may be missing.
	if left := strings.TrimSpace(string(content)); startOfDigest.MatchString(left) {
		history = slices.DeleteFunc(history, func(d layout.Digest) bool { return !strings.HasPrefix(string(d), left) })
	}
	if len(history) == 1 {
		return history[0], ""
	}
	return "", fmt.Sprintf("%d images in %s/index fit this tag, so the store does not prove its value; push %s again",
		len(history), tag.Dir(), describe(tag))
}
