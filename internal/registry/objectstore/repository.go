package objectstore

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// repositoryScanner reads one repository.
type repositoryScanner struct {
	*scanner
	repo       *graph.Repository
	multiparts []multipart
	// removed has a Hollow node for each mark of a removed manifest.
	removed []*graph.Node

	// exists is set once a key has been seen. Some servers go on listing directories that have none.
	exists bool
	// contents is dropped once it has been turned into the repository's nodes.
	*contents
}

// contents is what has been seen of a repository so far. Its mutex guards it once links and tags are being fetched.
type contents struct {
	filling           sync.Mutex
	revisions, layers map[string]*graph.Node
	uploadNodes       map[string]*graph.Node
	tags              map[string]*tagScanner
	// unverified are the links whose content their listing does not prove. hashed is set if it proved that of any link.
	unverified []listedLink
	hashed     bool
}

type listedLink struct {
	node *graph.Node
	// plausible is set if the link has the size of the digest that it is named after, and that is a SHA-256.
	plausible bool
}

// read takes everything from one recursive listing, and checks that against listings with a delimiter.
func (r *repositoryScanner) read(ctx context.Context) error {
	r.contents = &contents{
		revisions: map[string]*graph.Node{}, layers: map[string]*graph.Node{}, uploadNodes: map[string]*graph.Node{}, tags: map[string]*tagScanner{},
	}
	defer func() { r.contents = nil }()
	dir, prefix := string(r.repo.Dir), string(r.repo.Dir)+"/_"
	if r.onlyTags {
		prefix = r.repo.Dir.Tags() + "/"
	}
	var tags page
	var revisions, layers []string
	err := together(ctx,
		func(ctx context.Context) error { return r.bucket.listAll(ctx, prefix, r.add) },
		func(ctx context.Context) (err error) {
			tags, err = r.bucket.listDir(ctx, r.repo.Dir.Tags())
			return err
		},
		func(ctx context.Context) (err error) {
			revisions, err = r.listLinks(ctx, r.repo.Dir.Manifests()+"/revisions", "")
			return err
		},
		func(ctx context.Context) (err error) {
			// A manifest keeps a blob that it names by SHA-256 even if the link is not seen. Any other link must be seen.
			layers, err = r.listLinks(ctx, dir+"/"+layersDir, layout.Canonical)
			return err
		})
	if err != nil {
		return err
	}
	if err := r.findOmittedLinks(ctx, revisions, layers); err != nil {
		return err
	}
	readTags := func(ctx context.Context) error { return r.readTags(ctx, tags.dirs) }
	if err := together(ctx, r.verifyLinks, r.findOmittedMultiparts, readTags); err != nil {
		return err
	}
	r.finish()
	return nil
}

// listLinks returns the directories of the links in dir, except those of one algorithm.
func (r *repositoryScanner) listLinks(ctx context.Context, dir, except string) (links []string, err error) {
	if r.onlyTags {
		return nil, nil
	}
	algorithms, err := r.bucket.listDir(ctx, dir)
	for _, sub := range algorithms.dirs {
		if algorithm := path.Base(sub); err == nil && algorithm != except && layout.IsAlgorithm(algorithm) {
			var listing page
			listing, err = r.bucket.listDir(ctx, sub)
			links = append(links, listing.dirs...)
		}
	}
	return links, err
}

// findOmittedLinks asks by name for the links that the recursive listing lacks.
func (r *repositoryScanner) findOmittedLinks(ctx context.Context, revisions, layers []string) error {
	seenIn := func(nodes map[string]*graph.Node) func(string) bool {
		return func(dir string) bool {
			n := nodes[path.Base(path.Dir(dir))+":"+path.Base(dir)]
			return n != nil && n.State == graph.Present
		}
	}
	omitted := slices.Concat(slices.DeleteFunc(revisions, seenIn(r.revisions)), slices.DeleteFunc(layers, seenIn(r.layers)))
	return each(ctx, len(omitted), connections, func(ctx context.Context, i int) error {
		_, o, err := r.bucket.readLink(ctx, omitted[i])
		if vanished(err) {
			return nil
		} else if err != nil && !isMissingOrDamaged(err) {
			return err
		}
		r.filling.Lock()
		defer r.filling.Unlock()
		r.add(o)
		return nil
	})
}

// add takes in one of the repository's objects.
func (r *repositoryScanner) add(o object) {
	part, rest, nested := strings.Cut(o.name[len(r.repo.Dir)+1:], "/")
	if !nested || !slices.Contains(repositoryParts, part) {
		return // The search for repositories has dealt with it.
	}
	r.exists = true
	kind, below, nested := strings.Cut(rest, "/")
	switch {
	case part == layersDir:
		r.addLink(r.layers, graph.Layer, o, rest)
	case part == uploadsDir && nested && layout.IsUpload(kind):
		r.addToUpload(kind, below, o)
	case part == manifestsDir && nested && kind == "revisions":
		r.addLink(r.revisions, graph.Revision, o, below)
	case part == manifestsDir && nested && kind == "tags":
		r.addToTag(below, o)
	default:
		r.Clutter(r.repo, string(r.repo.Dir)+"/"+part+"/"+kind)
	}
}

// addLink takes in an object whose name ends in rest, which should be ALGORITHM/SUM/link.
func (r *repositoryScanner) addLink(nodes map[string]*graph.Node, kind graph.Kind, o object, rest string) {
	d, file, ok := parseLink(rest)
	if !ok {
		r.Clutter(r.repo, foreignPart(o.name, o.name[:len(o.name)-len(rest)-1], linkShape))
		return
	}
	n := nodes[string(d)]
	if n == nil {
		n = r.repo.NewLink(kind, d)
		n.State, nodes[string(d)] = graph.Hollow, n
	}
	if n.Used = max(n.Used, o.modified.UnixNano()); file != layout.Link {
		r.addTemporary(n, o)
		return
	}
	if n.State = graph.Present; kind == graph.Revision {
		n.SetPushed(o.modified.UnixNano())
	}
	if o.etag == etagOf(string(d)) {
		r.hashed = true
	} else {
		r.unverified = append(r.unverified, listedLink{n, d.Algorithm() == layout.Canonical && o.size == int64(len(d))})
	}
}

// etagOf returns the ETag that a link to a digest has, unless it is encrypted with KMS. That saves reading most links.
func etagOf(digest string) string {
	sum := md5.Sum([]byte(digest))
	return hex.EncodeToString(sum[:])
}

// verifyLinks reads the links that may not hold the digest that they are named after. If ETags say nothing in this
// repository, it trusts a plausible link, because the registry never writes another digest into one.
func (r *repositoryScanner) verifyLinks(ctx context.Context) error {
	links := slices.DeleteFunc(r.unverified, func(l listedLink) bool { return l.plausible && !r.hashed })
	return each(ctx, len(links), connections, func(ctx context.Context, i int) error {
		n := links[i].node
		switch target, _, err := r.bucket.readLink(ctx, n.Dir()); {
		case vanished(err):
			n.State = graph.Hollow
		case isMissingOrDamaged(err):
			r.DoubtLink(n, layout.ErrBadLink)
		case err != nil:
			return err
		case target != n.Digest():
			n.SetLink(target)
		}
		return nil
	})
}

func (r *repositoryScanner) upload(id string, o object) *graph.Node {
	n := r.uploadNodes[id]
	if n == nil {
		n = r.repo.NewUpload(id)
		r.uploadNodes[n.Name()] = n
	}
	// A gate takes some seconds to claim an upload, so each write counts as a claim too.
	if !o.modified.IsZero() {
		n.Used = max(n.Used, o.modified.Add(lifetime).UnixNano())
	}
	return n
}

func (r *repositoryScanner) addToUpload(id, rest string, o object) {
	if !isUploadFile(rest) {
		r.Clutter(r.repo, foreignPart(o.name, r.repo.Dir.Upload(id), uploadShape))
		return
	}
	n := r.upload(id, o)
	n.AddPart(o.name)
	if rest == layout.Data {
		n.SetSize(n.Size() + o.size)
	}
}

// finish fills in the repository.
func (r *repositoryScanner) finish() {
	for _, m := range r.multiparts {
		// The registry writes startedat first. Without that and without parts, the upload has neither an age nor a size.
		if id := path.Base(path.Dir(m.name)); r.uploadNodes[id] != nil || !m.modified.IsZero() {
			n := r.upload(id, m.object)
			n.SetSize(n.Size() + m.size)
			r.exists = true
		}
	}
	for _, n := range r.removed {
		if r.revisions[n.Name()] == nil {
			r.revisions[n.Name()] = n
		}
	}
	sorted := func(nodes map[string]*graph.Node) []*graph.Node {
		return slices.SortedFunc(maps.Values(nodes), graph.ByName)
	}
	r.repo.Revisions, r.repo.Layers, r.repo.Uploads = sorted(r.revisions), sorted(r.layers), sorted(r.uploadNodes)
	if r.exists && !layout.IsRepository(r.repo.Name()) {
		r.Freeze(r.repo, string(r.repo.Dir), "this repository has a name that the registry cannot serve")
	}
}
