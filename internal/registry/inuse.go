package registry

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

type tagName struct{ repository, tag string }

// index finds the tags and manifests that image references name.
type index struct {
	tags      map[tagName]*graph.Node
	manifests map[layout.Digest][]*graph.Node
	// users maps a blob to the manifests that list it, because some container runtimes identify an image only by the
	// digest of its configuration.
	users map[layout.Digest][]*graph.Node
}

// newIndex indexes only the tags and digests that occur in refs, to save memory.
func newIndex(g *graph.Graph, refs []ref) index {
	x := index{map[tagName]*graph.Node{}, map[layout.Digest][]*graph.Node{}, map[layout.Digest][]*graph.Node{}}
	if len(refs) == 0 {
		return x
	}
	digests, tags := map[layout.Digest]bool{}, map[string]bool{}
	for _, r := range refs {
		digests[r.digest], tags[r.tag] = true, true
	}
	for _, repo := range g.Repositories {
		for _, n := range repo.Tags {
			for _, name := range repo.Names {
				if tags[n.Name()] && n.State == graph.Present {
					x.tags[tagName{name, n.Name()}] = n
				}
			}
		}
		for _, n := range repo.Revisions {
			if digests[n.Digest()] && n.State == graph.Present {
				x.manifests[n.Digest()] = append(x.manifests[n.Digest()], n)
			}
			for _, need := range n.Needs() {
				if need.Kind != graph.Everything && digests[need.Digest()] {
					x.users[need.Digest()] = append(x.users[need.Digest()], n)
				}
			}
		}
	}
	return x
}

// byDigest searches every repository, because a mirror may have changed the reference's path.
func (x index) byDigest(r ref) []*graph.Node {
	found := x.manifests[r.digest]
	if len(found) > 0 || r.path != "" {
		return found
	}
	return x.users[r.digest]
}

func (x index) byTag(r ref, repositories ...string) (found []*graph.Node) {
	for _, name := range repositories {
		n := x.tags[tagName{name, r.tag}]
		if n != nil {
			found = append(found, n)
		}
	}
	return found
}

func (p *plan) keepInUse() {
	p.eachInUse(func(n *graph.Node, image Image) { n.Keep(&graph.Cause{Reason: api.KeptInUse, Detail: image.use()}) })
}

func (i Image) use() string { return fmt.Sprintf("%s uses %s", cmp.Or(i.UsedBy, "a cluster"), i.Ref) }

// eachInUse calls found for each tag and manifest that a cluster uses, once for each reference to it.
func (p *plan) eachInUse(found func(*graph.Node, Image)) {
	inUse := p.opts.InUse
	refs := make([]ref, len(inUse.Images))
	running := map[layout.Digest]bool{}
	for i, image := range inUse.Images {
		refs[i], _ = parseRef(image.Ref) // A malformed reference cannot be pulled, so it keeps nothing.
		running[refs[i].digest] = refs[i].digest != ""
	}
	x := newIndex(p.graph, refs)
	for i, r := range refs {
		image := inUse.Images[i]
		host := normalHost(r.host)
		ours := len(inUse.Hosts) == 0 || slices.ContainsFunc(inUse.Hosts, func(h string) bool { return normalHost(h) == host })
		names := []string{r.path}
		if host == dockerHub {
			names = append(names, "library/"+r.path)
		}
		for _, tag := range x.byTag(r, names...) {
			// A tag under an unknown host is kept too if its digest is in use, since that host is probably an alias of
			// this registry.
			if ours || running[tag.Link()] {
				found(tag, image)
			}
		}
		for _, n := range x.byDigest(r) {
			found(n, image)
		}
	}
}

func (p *plan) keepListed() {
	refs := make([]ref, len(p.opts.KeepRefs))
	for i, text := range p.opts.KeepRefs {
		refs[i], _ = parseRef(text) // Options.validate has checked it.
	}
	x := newIndex(p.graph, refs)
	var unmatched []string
	for i, r := range refs {
		found := append(x.byTag(r, r.repositories()...), x.byDigest(r)...)
		keepEach(found, &graph.Cause{Reason: api.KeptListed, Detail: "--keep-from lists " + p.opts.KeepRefs[i]})
		if len(found) == 0 {
			unmatched = append(unmatched, p.opts.KeepRefs[i])
		}
	}
	if len(unmatched) > 0 {
		p.Warn(unmatched[0], fmt.Sprintf("--keep-from lists this image, but the registry does not have it "+
			"(%d of the %d references match nothing)", len(unmatched), len(refs)))
	}
}
