package filesystem

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// finder walks the directories below repositories/ to find the repositories, whose names may contain slashes.
type finder struct {
	*scanner
	byDir map[layout.Repository]*graph.Repository
	// above holds the real paths of the directories being walked, to notice a loop of symbolic links.
	above []string
}

func (s *scanner) findRepositories(ctx context.Context) error {
	where := s.root.Path(layout.Repositories)
	top, err := openRepositories(s.root)
	if vanished(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer top.close()
	resolved, err := filepath.EvalSymlinks(where)
	if err != nil {
		return api.Refused("cannot read %s: %v", where, err)
	}
	f := &finder{scanner: s, byDir: map[layout.Repository]*graph.Repository{}}
	f.walk(ctx, top, "", resolved)
	for _, repo := range s.Graph.Repositories {
		if !slices.ContainsFunc(repo.Names, layout.IsRepository) {
			s.Freeze(repo, string(repo.Dir), "this repository has a name that the registry cannot serve")
		}
	}
	slices.SortFunc(s.Graph.Repositories, func(a, b *graph.Repository) int { return cmp.Compare(a.Name(), b.Name()) })
	return ctx.Err()
}

func (f *finder) walk(ctx context.Context, d dir, name, resolved string) {
	f.above = append(f.above, resolved)
	defer func() { f.above = f.above[:len(f.above)-1] }()
	isRepository := false
	for _, entry := range d.entries {
		if name != "" && layout.IsRepositoryPart(entry) {
			isRepository = true
		} else if ctx.Err() == nil {
			f.descend(ctx, d, path.Join(name, entry), resolved+"/"+entry)
		}
	}
	if isRepository {
		f.add(name, layout.Repository(f.root.name(resolved)), d.linked)
	}
}

// descend also enters directories whose names the registry cannot serve. One may be a repository that somebody has
// moved out of the way and means to move back.
func (f *finder) descend(ctx context.Context, parent dir, name, resolved string) {
	d, err := parent.open(path.Base(name))
	if err == nil {
		defer d.close()
		if d.linked {
			resolved, err = filepath.EvalSymlinks(resolved)
		}
	}
	servable := layout.IsRepository(name)
	if !servable && (path.Dir(name) == "." || layout.IsRepository(path.Dir(name))) || servable && notDirectory(err) {
		f.Foreign(d.path)
	}
	switch {
	case err == nil && slices.Contains(f.above, resolved):
		f.Warn(d.path, "this symbolic link forms a loop, so it is left alone")
	case err == nil:
		f.walk(ctx, d, name, resolved)
	case servable && !vanished(err) && !notDirectory(err):
		f.Blind(d.path, err)
	}
}

func (f *finder) add(name string, dir layout.Repository, linked bool) {
	repo := f.byDir[dir]
	if repo == nil {
		repo = f.Graph.NewRepository(dir)
		f.byDir[dir] = repo
		f.Graph.Repositories = append(f.Graph.Repositories, repo)
	}
	repo.Linked = repo.Linked || linked
	if dir == layout.Named(name) {
		repo.Names = slices.Insert(repo.Names, 0, name)
	} else {
		repo.Names = append(repo.Names, name)
	}
}
