package objectstore

import (
	"context"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// listTogether lists all repositories in one recursive listing, which takes the fewest requests but must omit nothing. It
// calls listed for each repository once it has all of that repository's keys.
func (s *scanner) listTogether(ctx context.Context, listed func(*repositoryScanner) error) error {
	// begun holds the repositories of which more keys may come, in order of their first keys' arrival.
	var begun []*repositoryScanner
	byDir := map[string]*repositoryScanner{}
	warned := ""
	warn := func(name string) {
		servable := func(dirs []string) bool { return layout.IsRepository(dirs[len(dirs)-1]) }
		if foreign := layout.ForeignPart(name, layout.Repositories, servable); foreign != warned {
			warned = foreign
			s.Foreign(foreign)
		}
	}
	add := func(o object) {
		dir := repositoryOf(o.name)
		if dir == "" {
			warn(o.name)
			return
		}
		r := byDir[dir]
		if r == nil {
			r = s.newRepository(dir)
			byDir[string(r.repo.Dir)], begun = r, append(begun, r)
			if !layout.IsRepository(r.repo.Name()) {
				warn(o.name)
			}
		}
		r.add(o)
	}
	return s.bucket.listRanges(ctx, layout.Repositories+"/", func(objects []object, open []keyRange) error {
		for _, o := range objects {
			add(o)
		}
		s.Add(len(objects))
		var unfinished []*repositoryScanner
		for _, r := range begun {
			if slices.ContainsFunc(open, func(k keyRange) bool { return k.mayHold(r.parts) }) {
				unfinished = append(unfinished, r)
				continue
			}
			delete(byDir, string(r.repo.Dir))
			if err := listed(r); err != nil {
				return err
			}
		}
		begun = unfinished
		return nil
	})
}

// repositoryOf returns the directory of the repository to whose parts a name belongs, or "" if there is none.
func repositoryOf(name string) string {
	for at := len(layout.Repositories) + 1; ; {
		slash := strings.Index(name[at:], "/_")
		if slash < 0 {
			return ""
		}
		at += slash + 1
		if part, _, nested := strings.Cut(name[at:], "/"); nested && layout.IsRepositoryPart(part) {
			return name[:at-1]
		}
	}
}
