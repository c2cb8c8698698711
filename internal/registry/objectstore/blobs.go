package objectstore

import (
	"context"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// readBlobs lists the blobs in up to 16 parts for each algorithm, by the first digit of their digests.
func (s *scanner) readBlobs(ctx context.Context) error {
	top, err := s.bucket.listDir(ctx, layout.Blobs)
	if err != nil {
		return err
	}
	var algorithms, prefixes []string
	for _, dir := range top.dirs {
		if !layout.IsAlgorithm(dir[len(layout.Blobs)+1:]) {
			continue
		}
		shards, err := s.bucket.listDir(ctx, dir)
		if err != nil {
			return err
		}
		for _, name := range shards.names() {
			if first := name[len(dir)+1:]; first != "" && layout.IsHex(first[:1]) {
				prefixes = append(prefixes, dir+"/"+first[:1])
			} else {
				s.Foreign(name)
			}
		}
		algorithms = append(algorithms, dir)
	}
	s.warnOfStrangers(top, algorithms...)
	slices.Sort(prefixes)
	prefixes = slices.Compact(prefixes)
	s.Begin("reading blobs", len(prefixes))
	err = each(ctx, len(prefixes), connections, func(ctx context.Context, i int) error {
		defer s.Advance(0)
		return s.listBlobs(ctx, prefixes[i])
	})
	s.Graph.IndexBlobs()
	return err
}

func (s *scanner) listBlobs(ctx context.Context, prefix string) error {
	return s.bucket.listAll(ctx, prefix, func(o object) {
		d, file, ok := parseBlob(o.name)
		if !ok || file != layout.Data && !layout.IsTemporary(file, layout.Data) {
			s.Foreign(foreignPart(o.name, layout.Blobs, blobShape))
			return
		}
		n := s.Graph.NewBlob(d)
		if n.Used = max(n.Used, o.modified.UnixNano()); file == layout.Data {
			n.State = graph.Present
			n.SetSize(o.size)
		} else {
			s.addTemporary(n, o)
		}
	})
}

// parseBlob splits the name of an object in a blob's directory.
func parseBlob(name string) (d layout.Digest, file string, ok bool) {
	rest, inside := strings.CutPrefix(name, layout.Blobs+"/")
	algorithm, rest, _ := strings.Cut(rest, "/")
	shard, rest, _ := strings.Cut(rest, "/")
	sum, file, _ := strings.Cut(rest, "/")
	d, ok = layout.ParseDigest(algorithm + ":" + sum)
	return d, file, ok && inside && shard == sum[:2]
}

// findOmittedBlobs asks by name for each blob that is linked but was not listed. Such a blob is never removed by this
// run, but the report and the undo journal must count it.
func (s *scanner) findOmittedBlobs(ctx context.Context) error {
	var omitted []layout.Digest
	hasManifests := false
	for n := range s.Graph.Nodes() {
		if n.State != graph.Present || n.Kind != graph.Revision && n.Kind != graph.Layer {
			continue
		}
		hasManifests = hasManifests || n.Kind == graph.Revision
		if n.Blob() == nil {
			omitted = append(omitted, n.Target())
		}
	}
	slices.Sort(omitted)
	omitted = slices.Compact(omitted)
	err := each(ctx, len(omitted), connections, func(ctx context.Context, i int) error {
		info, err := s.bucket.Stat(ctx, layout.BlobData(omitted[i]))
		if err == nil {
			n := s.Graph.NewBlob(omitted[i])
			n.State, n.Used = graph.Present, info.Modified.UnixNano()
			n.SetSize(info.Size)
		} else if !vanished(err) {
			return err
		}
		return nil
	})
	if len(omitted) > 0 {
		s.Graph.IndexBlobs()
	}
	if err == nil && hasManifests && len(s.Graph.Blobs) == 0 {
		return api.Refused("the store has manifests, but %s is missing or empty; if the bucket is being copied, wait for that to end", s.bucket.Path(layout.Blobs))
	}
	return err
}
