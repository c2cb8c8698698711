package registry

import (
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// naming is what a deletion names, parsed. It guesses less than the readers of other references do, because a wrong guess
// here removes an image.
type naming struct {
	// refs have no host, and either a digest or a tag, or both.
	refs  []ref
	repos []func(name string) bool
}

func newNaming(o DeleteOptions) (n naming, err error) {
	if err := api.ValidateRepoPatterns(o.Request.Repos); err != nil {
		return n, err
	}
	for _, text := range o.Request.Refs {
		r, err := parseNamed(text, o.Settings.InUse.Hosts)
		if err != nil {
			return n, err
		}
		n.refs = append(n.refs, r)
	}
	for _, text := range o.Request.Repos {
		matches := repoMatcher(text)
		if layout.IsRepository(text) { // The dot in a name must not match any character.
			matches = func(name string) bool { return name == text }
		} else if err := misread.DeletedRepos(text); err != nil {
			return n, err
		}
		n.repos = append(n.repos, matches)
	}
	return n, nil
}

func (n naming) takesWhole(repository string) bool {
	return slices.ContainsFunc(n.repos, func(matches func(string) bool) bool { return matches(repository) })
}

// parseNamed drops the host of a reference only if it is one of the registry's, or cannot be part of a repository's name.
func parseNamed(text string, hosts []string) (ref, error) {
	r, err := parseRef(text)
	if err != nil {
		return r, api.BadInput("%v", err)
	}
	if r.digest == "" && !strings.HasSuffix(text, ":"+r.tag) {
		return r, api.BadInput("%[1]s names no tag; write %[1]s:latest for that tag, or --repo %[2]s for the whole repository",
			clip(text), clip(r.path))
	}
	ours := slices.ContainsFunc(hosts, func(host string) bool { return normalHost(host) == normalHost(r.host) })
	switch {
	case r.host == "" || ours:
	case layout.IsRepository(r.host):
		r.path = r.host + "/" + r.path
	case len(hosts) > 0:
		return r, api.BadInput("%s is not one of the target's hosts; if %s is in this registry, leave the host out", r.host, clip(text))
	}
	r.host = ""
	return r, nil
}

// nodesNamedBy returns the tags and manifests that a reference names. One with both a tag and a digest names the tag only while
// it points at that digest.
func (x index) nodesNamedBy(r ref) []*graph.Node {
	tags := where(x.byTag(r, r.path), func(tag *graph.Node) bool { return r.digest == "" || tag.Link() == r.digest })
	if r.tag != "" && len(tags) == 0 {
		return nil
	}
	inRepository := func(n *graph.Node) bool { return r.path == "" || slices.Contains(n.Repo.Names, r.path) }
	return append(tags, where(x.manifests[r.digest], inRepository)...)
}

// findNamed fills in what the request names in the registry, and returns the references that name nothing there.
func (r *round) findNamed() (absent []int) {
	x := newIndex(r.graph, r.d.naming.refs)
	r.meant = make([]layout.Digest, len(r.d.naming.refs))
	for i, named := range r.d.naming.refs {
		found := x.nodesNamedBy(named)
		if len(found) == 0 {
			absent = append(absent, i)
		} else {
			r.meant[i] = found[0].Target()
		}
		r.name(found)
	}
	for _, matches := range r.d.naming.repos {
		for _, repo := range r.repositoriesThat(matches) {
			r.wholly[repo] = true
			r.name(slices.Collect(repo.Nodes()))
		}
	}
	return absent
}

func (r *round) repositoriesThat(match func(name string) bool) []*graph.Repository {
	return where(r.graph.Repositories, func(repo *graph.Repository) bool { return slices.ContainsFunc(repo.Names, match) })
}

func (r *round) name(nodes []*graph.Node) {
	for _, n := range nodes {
		if !r.isNamed[n] {
			r.isNamed[n], r.named = true, append(r.named, n)
		}
	}
}

// refuseUnknownNames makes sure that a misspelt name is noticed before anything is removed. Only an erasure can name what is
// set aside.
func (r *round) refuseUnknownNames(absent []int) error {
	request, journals := r.d.Request, r.journals()
	for _, i := range absent {
		switch j, _, _ := findSetAside(r.d.store, journals, r.d.naming.refs[i]); {
		case j == nil:
			return api.Refused("nothing was changed: the registry has no %s; name an image as REPOSITORY:TAG or REPOSITORY@DIGEST, "+
				"without the registry's host", clip(request.Refs[i]))
		case !request.Now:
			return api.Refused("nothing was changed: %s has left the registry already, and operation %s set it aside; "+
				"to erase it from there, add --now", clip(request.Refs[i]), j.ID())
		}
	}
	for i, matches := range r.d.naming.repos {
		live := len(r.repositoriesThat(matches)) > 0
		if !live && (!request.Now || len(entriesWhere(r.d.store, journals, matches)) == 0) {
			return api.Refused("nothing was changed: no repository of the registry matches %s", api.ShellWord(clip(request.Repos[i])))
		}
	}
	return nil
}
