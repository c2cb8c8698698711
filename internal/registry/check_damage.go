package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// damageExamples is how many of a file's tags are named beside it.
const damageExamples = 5

// damageList groups broken tags by the file that breaks them.
type damageList struct {
	files []api.DamagedFile
	index map[fault]int
}

func (l *damageList) add(f fault, tag *graph.Node) {
	i, ok := l.index[f]
	if !ok {
		if l.index == nil {
			l.index = map[fault]int{}
		}
		i, l.index[f] = len(l.files), len(l.files)
		l.files = append(l.files, api.DamagedFile{Path: f.path, Problem: clip(f.problem), Remedy: f.remedy(describe(tag))})
	}
	file := &l.files[i]
	if file.Tags++; len(file.Examples) < damageExamples {
		file.Examples = append(file.Examples, describe(tag))
	}
}

// sorted returns the files, with the one that breaks the most tags first.
func (l *damageList) sorted() []api.DamagedFile {
	return slices.SortedStableFunc(slices.Values(l.files), func(a, b api.DamagedFile) int { return cmp.Compare(b.Tags, a.Tags) })
}

// remedy says how to mend the file, given one of the tags that it breaks. A push alone mends no damaged blob, because
// the registry never replaces one that it has. It also fails at a damaged link of a layer.
func (f fault) remedy(tag string) string {
	push := "push " + tag + " again with a client that checks every layer, such as docker push or skopeo copy --all"
	if strings.HasPrefix(f.path, layout.Blobs+"/") {
		push += ". Any image that has this blob will do, and mends every tag that needs it"
	}
	switch f.kind {
	case missing:
		return push
	case damaged:
		return "delete " + f.path + " under the registry's root, because a push does not replace it. " +
			"Restart the registry if its descriptor cache is on. Then " + push
	case misdescribed:
		return "the blob is sound, so keep it; build " + tag + " again and push that, or delete the tag"
	case unreadable:
	}
	return "the file may be sound, so keep it; make it readable for the registry's user, or restore it from a backup"
}
