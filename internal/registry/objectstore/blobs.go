package objectstore

import (
	"context"
	"slices"
	"strconv"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// keysPerBlob estimates a store's keys from its blobs. Each blob has a link, and each tag has two.
const keysPerBlob = 2.4

// usualBlobPrefixes are the parts that hold the blobs of almost every store.
func usualBlobPrefixes() (prefixes []string) {
	for _, digit := range "0123456789abcdef" {
		prefixes = append(prefixes, layout.Blobs+"/"+layout.Canonical+"/"+string(digit))
	}
	return prefixes
}

// readBlobs lists the blobs in up to 16 parts for each algorithm, by the first digit of their digests.
func (s *scanner) readBlobs(ctx context.Context) error {
	// Where few other requests are needed, the usual parts do not wait for the two listings that say which parts exist.
	var usual []string
	if !s.guarded {
		usual = usualBlobPrefixes()
	}
	err := together(ctx,
		func(ctx context.Context) error { return s.listBlobs(ctx, usual) },
		func(ctx context.Context) error {
			prefixes, err := s.findBlobPrefixes(ctx)
			if err != nil {
				return err
			}
			return s.listBlobs(ctx, slices.DeleteFunc(prefixes, func(prefix string) bool { return slices.Contains(usual, prefix) }))
		})
	s.Estimate(int(keysPerBlob * float64(s.blobKeys.Load())))
	return err
}

func (s *scanner) listBlobs(ctx context.Context, prefixes []string) error {
	return each(ctx, len(prefixes), connections, func(ctx context.Context, i int) error {
		keys, query := 0, driver.Query{Prefix: s.bucket.root.Key(prefixes[i])}
		return s.bucket.follow(ctx, s.blobLister, query, func(p page) error {
			for _, o := range p.objects {
				s.addBlob(o)
			}
			keys += len(p.objects)
			s.blobKeys.Add(int64(len(p.objects)))
			s.Add(len(p.objects))
			if i == 0 && p.more && len(p.objects) > 0 {
				s.estimateKeys(keys, p.objects[len(p.objects)-1])
			}
			return nil
		})
	})
}

func (s *scanner) findBlobPrefixes(ctx context.Context) (prefixes []string, err error) {
	top, err := s.bucket.listDir(ctx, layout.Blobs)
	if err != nil {
		return nil, err
	}
	var algorithms []string
	for _, dir := range top.dirs {
		if !layout.IsAlgorithm(dir[len(layout.Blobs)+1:]) {
			continue
		}
		shards, err := s.bucket.listDir(ctx, dir)
		if err != nil {
			return nil, err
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
	return slices.Compact(prefixes), nil
}

// estimateKeys estimates the store's keys from how far the first keys of the blobs reach. Digests are spread evenly.
func (s *scanner) estimateKeys(keys int, last object) {
	if d, _, ok := layout.ParseBlob(last.name); ok {
		reached, _ := strconv.ParseUint(d.Hex()[:8], 16, 32) // A digest has only hexadecimal digits.
		s.Estimate(int(keysPerBlob * float64(keys) * (1 << 32) / float64(max(reached, 1<<16))))
	}
}

func (s *scanner) addBlob(o object) {
	d, file, ok := layout.ParseBlob(o.name)
	if !ok || file != layout.Data && !layout.IsTemporary(file, layout.Data) {
		s.Foreign(layout.ForeignPart(o.name, layout.Blobs, layout.BlobShape))
		return
	}
	n := s.Graph.NewBlob(d)
	n.Used = max(n.Used, o.modified.UnixNano())
	if file != layout.Data {
		s.addTemporary(n, o)
		return
	}
	n.State = graph.Present
	n.SetSize(o.size)
}

// listedBlob returns the blob of a digest, or nil if the listing did not show its data.
func (s *scanner) listedBlob(d layout.Digest) *graph.Node {
	if n := s.Graph.Blob(d); n != nil && n.State == graph.Present && !s.omitted[n] {
		return n
	}
	return nil
}

// lacksBlob reports whether n is a link to a blob that has not been seen.
func lacksBlob(n *graph.Node) bool { return n.State == graph.Present && n.Blob() == nil }

// findOmittedBlobs asks by name for each blob that is linked but was not listed, because the report and the undo journal
// must count it. The list of blobs is complete after that.
func (s *scanner) findOmittedBlobs(ctx context.Context) error {
	var omitted []layout.Digest
	hasManifests := false
	for _, repo := range s.postponed {
		for _, n := range slices.Concat(repo.Revisions, repo.Layers) {
			if lacksBlob(n) {
				omitted, hasManifests = append(omitted, n.Target()), hasManifests || n.Kind == graph.Revision
			}
		}
	}
	slices.Sort(omitted)
	omitted = slices.Compact(omitted)
	err := each(ctx, len(omitted), connections, func(ctx context.Context, i int) error { return s.findBlob(ctx, omitted[i]) })
	if err != nil {
		return err
	}
	s.Graph.IndexBlobs()
	if hasManifests && len(s.Graph.Blobs) == 0 {
		return api.Refused("the store has manifests, but %s is missing or empty; if the bucket is being copied, wait for that to end",
			s.bucket.Path(layout.Blobs))
	}
	return nil
}

func (s *scanner) findBlob(ctx context.Context, d layout.Digest) error {
	info, err := s.bucket.Stat(ctx, layout.BlobData(d))
	if vanished(err) {
		return nil
	} else if err != nil {
		return err
	}
	n := s.Graph.NewBlob(d)
	n.State, n.Used = graph.Present, info.Modified.UnixNano()
	n.SetSize(info.Size)
	if !s.guarded {
		// The blob has appeared since it was listed. Manifests that have been read already may name it, so this run keeps it.
		n.Used = max(n.Used, s.Graph.Started.UnixNano())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.omitted[n] = true
	return nil
}
