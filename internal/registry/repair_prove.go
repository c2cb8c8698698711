package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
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

// couldBePushed reports whether the repository has a link to all that an index's child refers to, as the registry requires
// of a push. The index proves less, because its entry may have been an uploaded blob, or may not have been checked at all.
// If the child's bytes are lost, a source that has it stands in for that check.
func (e *examination) couldBePushed(ctx context.Context, child layout.Digest) bool {
	m, err := manifest.Read(ctx, e.files, child)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, manifest.ErrCorrupt) {
		return true
	}
	if err != nil && !beyondLimits(err) {
		e.note(&flaw{fault: *faultAt(layout.BlobData(child), err), role: graph.Blob})
	}
	lacks := func(refs []manifest.Reference, dirOf func(layout.Digest) string) bool {
		return slices.ContainsFunc(refs, func(ref manifest.Reference) bool { return !ref.External && !e.hasLink(ctx, dirOf(ref.Digest)) })
	}
	return m.Plain && !lacks(m.Blobs, e.repo.Dir.Layer) && !lacks(m.Children, e.repo.Dir.Revision)
}

var startOfDigest = regexp.MustCompile(`^sha\d+:[0-9a-f]+$`)

// proveTag returns the only image that a tag with a faulty link can have pointed at, or else what to do. The registry adds
// an image to the tag's history before it writes the link, so the image is one of those, and begins with whatever is left
// of the link. Times prove nothing, because a copy of the store changes them.
func proveTag(ctx context.Context, s store.Reader, tag *graph.Node) (image layout.Digest, obstacle string) {
	s = store.Whole{Reader: s}
	history, err := readHistory(ctx, s, tag)
	if err != nil {
		return "", fmt.Sprintf("the tag's history cannot be read (%v); make it readable, and repair again", layout.WithoutPath(err))
	}
	content, err := s.ReadFile(ctx, tag.Dir()+"/"+layout.CurrentLink, layout.MaxLinkSize)
	if isReadError(err) {
		return "", fmt.Sprintf("the tag's link cannot be read (%v); make it readable, and repair again", layout.WithoutPath(err))
	}
	if left := strings.TrimSpace(string(content)); startOfDigest.MatchString(left) {
		maps.DeleteFunc(history, func(d layout.Digest, _ bool) bool { return !strings.HasPrefix(string(d), left) })
	}
	for d, finished := range history {
		if len(history) == 1 && finished {
			return d, ""
		}
	}
	return "", fmt.Sprintf("%s/index does not prove which image this tag had; push %s again", tag.Dir(), describe(tag))
}

// readHistory says for each entry of a tag's history whether its link is sound. One that is not may belong to a push that
// failed, or to the last one, if the same crash emptied both links. A directory without a link is no entry.
func readHistory(ctx context.Context, s store.Reader, tag *graph.Node) (map[layout.Digest]bool, error) {
	history := map[layout.Digest]bool{}
	for _, algorithm := range layout.Algorithms {
		sums, err := s.List(ctx, tag.Dir()+"/index/"+algorithm)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, sum := range sums {
			d, ok := layout.ParseDigest(algorithm + ":" + sum)
			if !ok {
				continue
			}
			_, err := store.ReadLink(ctx, s, tag.Repo.Dir.History(tag.Name(), d))
			if isReadError(err) {
				return nil, err
			}
			if !errors.Is(err, fs.ErrNotExist) {
				history[d] = err == nil
			}
		}
	}
	return history, nil
}

// isReadError reports whether a link that could not be read may be sound.
func isReadError(err error) bool {
	return err != nil && !errors.Is(err, layout.ErrTooLarge) && faultAt("", err).kind == unreadable
}
