package objectstore

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// repositoryScanner holds what has been seen of one repository, until that has been turned into its nodes.
type repositoryScanner struct {
	*scanner
	repo *graph.Repository
	// parts is the start of the names in all of the repository's parts.
	parts string
	// keys counts the keys that have been seen in those parts.
	keys              int
	revisions, layers map[layout.Digest]*graph.Node
	uploadNodes       map[string]*graph.Node
	tags              map[string]*tagScanner
	multiparts        []multipart
	// unverified are the links whose content their listing does not prove. hashed is set if it proved that of any link.
	unverified []listedLink
	hashed     bool
}

type listedLink struct {
	node *graph.Node
	// plausible is set if the link has the size of the digest that it is named after, and that is a SHA-256.
	plausible bool
}

func (s *scanner) newRepository(dir string) *repositoryScanner {
	parts := dir + "/_"
	dir = parts[:len(dir)] // The argument may be a part of a longer string.
	return &repositoryScanner{
		scanner: s, repo: s.Graph.NewRepository(layout.Repository(dir), layout.NameOf(dir)), parts: parts,
		revisions: map[layout.Digest]*graph.Node{}, layers: map[layout.Digest]*graph.Node{},
		uploadNodes: map[string]*graph.Node{}, tags: map[string]*tagScanner{},
	}
}

// add takes in one of the repository's objects.
func (r *repositoryScanner) add(o object) {
	part, rest, nested := strings.Cut(o.name[len(r.repo.Dir)+1:], "/")
	if !nested || !layout.IsRepositoryPart(part) {
		return // The search for repositories has dealt with it.
	}
	kind, below, nested := strings.Cut(rest, "/")
	isTag := part == layout.ManifestsDir && nested && kind == "tags"
	if r.onlyTags && !isTag {
		return
	}
	r.keys++
	switch {
	case isTag:
		r.addToTag(below, o)
	case part == layout.LayersDir:
		r.addLink(r.layers, graph.Layer, o, rest)
	case part == layout.UploadsDir && nested && layout.IsUpload(kind):
		r.addToUpload(kind, below, o)
	case part == layout.ManifestsDir && nested && kind == "revisions":
		r.addLink(r.revisions, graph.Revision, o, below)
	default:
		r.Clutter(r.repo, string(r.repo.Dir)+"/"+part+"/"+kind)
	}
}

// addLink takes in an object whose name ends in rest, which should be ALGORITHM/SUM/link.
func (r *repositoryScanner) addLink(nodes map[layout.Digest]*graph.Node, kind graph.Kind, o object, rest string) {
	d, file, ok := layout.ParseLinkName(rest)
	if !ok {
		r.Clutter(r.repo, layout.ForeignPart(o.name, o.name[:len(o.name)-len(rest)-1], layout.LinkShape))
		return
	}
	n := nodes[d]
	if n == nil {
		n = r.repo.NewLink(kind, d)
		n.State, nodes[d] = graph.Hollow, n
	}
	n.Used = max(n.Used, o.modified.UnixNano())
	if file != layout.Link {
		r.addTemporary(n, o)
		return
	}
	n.State = graph.Present
	if kind == graph.Revision {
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
	if !layout.IsUploadFile(rest) {
		r.Clutter(r.repo, layout.ForeignPart(o.name, r.repo.Dir.Upload(id), layout.UploadShape))
		return
	}
	n := r.upload(id, o)
	n.AddPart(o.name)
	if rest == layout.Data {
		n.SetSize(n.Size() + o.size)
	}
}

// complete reads what the listing does not say, and adds the repository to the graph if anything of it exists.
func (r *repositoryScanner) complete(ctx context.Context) error {
	if err := r.awaitPrepared(ctx); err != nil {
		return err
	}
	leave, err := r.admit(ctx, max(len(r.revisions), len(r.tags)))
	if err != nil {
		return err
	}
	defer leave()
	r.mu.Lock()
	r.multiparts = r.unassigned[r.repo.Dir]
	delete(r.unassigned, r.repo.Dir)
	r.mu.Unlock()
	if err := together(ctx, r.verifyLinks, r.findOmittedMultiparts, r.readTags); err != nil {
		return err
	}
	r.finish()
	repo := r.repo
	if r.keys+len(repo.Tags)+len(repo.Uploads) == 0 && !repo.Cluttered {
		return nil // Some servers go on listing directories that have no keys.
	}
	if !layout.IsRepository(repo.Name()) {
		r.Freeze(repo, string(repo.Dir), "this repository has a name that the registry cannot serve")
	}
	// A guarded listing may have omitted both a blob and this repository's link to it. Another repository's link may still
	// reveal that blob, and then this one's manifests must be able to keep it.
	postpone := r.guarded || slices.ContainsFunc(repo.Revisions, lacksBlob) || slices.ContainsFunc(repo.Layers, lacksBlob)
	r.mu.Lock()
	r.Graph.Repositories = append(r.Graph.Repositories, repo)
	if postpone {
		r.postponed = append(r.postponed, repo)
	}
	r.mu.Unlock()
	if postpone || r.onlyTags {
		return nil
	}
	return r.connect(ctx, repo)
}

// verifyLinks reads the links that may not hold the digest that they are named after. If ETags say nothing in this
// repository, it trusts a plausible link, because the registry never writes another digest into one.
func (r *repositoryScanner) verifyLinks(ctx context.Context) error {
	links := slices.DeleteFunc(r.unverified, func(l listedLink) bool { return l.plausible && !r.hashed })
	return each(ctx, len(links), connections, func(ctx context.Context, i int) error {
		n := links[i].node
		target, _, err := r.bucket.readLink(ctx, n.Dir())
		switch {
		case vanished(err):
			n.State = graph.Hollow
		case isMissingOrDamaged(err):
			r.DoubtLink(n, layout.ErrBadLink)
		case err != nil:
			return err
		default:
			n.SetLink(target)
		}
		return nil
	})
}

// finish fills in the repository's lists of nodes, and drops the maps.
func (r *repositoryScanner) finish() {
	for _, m := range r.multiparts {
		// The registry writes startedat first. Without that and without parts, the upload has neither an age nor a size.
		if id := path.Base(path.Dir(m.name)); r.uploadNodes[id] != nil || !m.modified.IsZero() {
			n := r.upload(id, m.object)
			n.SetSize(n.Size() + m.size)
		}
	}
	for _, mark := range r.marks[r.repo.Dir] {
		_, digest, _ := strings.Cut(path.Base(mark), "@")
		if d, ok := layout.ParseDigest(digest); ok && r.revisions[d] == nil {
			n := r.repo.NewLink(graph.Revision, d)
			n.State, n.Used, r.revisions[d] = graph.Hollow, r.tombstones[mark].UnixNano(), n
		}
	}
	r.repo.Revisions = slices.SortedFunc(maps.Values(r.revisions), graph.ByName)
	r.repo.Layers = slices.SortedFunc(maps.Values(r.layers), graph.ByName)
	r.repo.Uploads = slices.SortedFunc(maps.Values(r.uploadNodes), graph.ByName)
	r.revisions, r.layers, r.uploadNodes, r.tags, r.unverified = nil, nil, nil, nil, nil
}
