package objectstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"
	"strings"
	"unicode"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// listers is how many ranges are listed at once.
const listers = 16

// keyRange holds the names that begin with prefix and sort after another name, which may be empty.
//
// That name never has a slash beyond the prefix's last. If MinIO is asked to start inside app/, it first reads app-x/ and
// app.y/, and counts their keys against the page. It then answers with a short page, and says that no more follow.
type keyRange struct{ prefix, after string }

// mayHold reports whether the range can hold a name that begins with prefix.
func (r keyRange) mayHold(prefix string) bool {
	return strings.HasPrefix(r.prefix, prefix) ||
		strings.HasPrefix(prefix, r.prefix) && (r.after < prefix || strings.HasPrefix(r.after, prefix))
}

// listRanges lists every object whose name begins with prefix, on a server whose listings are complete. It divides the
// names into ranges as it learns where they are dense, and lists several ranges at once. It calls visit on the caller's
// goroutine, with some objects in order and with the ranges that have yet to be visited.
func (c *client) listRanges(ctx context.Context, prefix string, visit func(objects []object, open []keyRange) error) error {
	type answer struct {
		asked keyRange
		page  page
		err   error
	}
	// The first of the open ranges are those that are running.
	open, running, answers := []keyRange{{prefix: prefix}}, 0, make(chan answer, listers)
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for range running {
			<-answers
		}
	}()
	launch := func() {
		for ; running < min(len(open), listers); running++ {
			r := open[running]
			go func() {
				p, err := c.firstPage(ctx, r)
				answers <- answer{r, p, err}
			}()
		}
	}
	// A guessed range may be empty. The credit limits such requests to a few, and to one for each four pages of keys.
	credit := 64 * pageSize * 4
	for launch(); running > 0; {
		a := <-answers
		running--
		if a.err != nil {
			return a.err
		}
		open = slices.DeleteFunc(open, func(r keyRange) bool { return r == a.asked })
		objects := a.page.objects
		if credit += len(objects); len(objects) == 0 {
			credit -= pageSize * 4
		}
		if a.page.more {
			var rest []keyRange
			objects, rest = a.asked.cut(objects, len(open) < listers && credit > 0)
			open = slices.Insert(open, running, rest...) // What has been begun is finished first, which saves memory.
		}
		launch()
		if err := visit(objects, open); err != nil {
			return err
		}
	}
	return nil
}

// firstPage returns a range's first page that has an object, or else its last page.
func (c *client) firstPage(ctx context.Context, r keyRange) (first page, err error) {
	query := driver.Query{Prefix: c.root.Key(r.prefix)}
	if r.after != "" {
		query.After = c.root.Key(r.after)
	}
	err = c.follow(ctx, c.driver.List, query, func(p page) error {
		if first = p; len(p.objects) > 0 {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return first, err
	}
	previous := r.after
	for _, o := range first.objects {
		if o.name <= previous {
			return first, api.Refused("the bucket lists %s out of order, so its listings may omit keys; "+
				"add listings=guarded to the root's settings", c.Path(o.name))
		}
		previous = o.name
	}
	return first, nil
}

// cut divides a range, given its first objects, into some of those objects and the ranges that hold all the rest. If
// spread is set, it makes more ranges where the objects suggest that they would be full.
//
// The last object lies in nested directories, and a range can only go on after a whole entry of its own directory. So
// each of those directories gets a range, down to one that has so few of the objects that it is cheaper to list again.
func (r keyRange) cut(objects []object, spread bool) (done []object, rest []keyRange) {
	last, few := objects[len(objects)-1].name, len(objects)/20
	prefix, earlier := r.prefix, cmp.Or(r.after, objects[0].name)
	for {
		entry := entryOf(last, prefix)
		inside := sort.Search(len(objects), func(i int) bool { return objects[i].name >= entry })
		descend := entry != last && len(objects)-inside > few
		if entry != last && !descend {
			objects = objects[:inside]
			entry = entryOf(objects[inside-1].name, prefix)
		}
		next := []keyRange{{prefix, beyond(entry)}}
		if spread {
			next = next[0].spread(earlier, entry)
		}
		if rest = append(next, rest...); !descend {
			return objects, rest
		}
		prefix, earlier = entry, objects[inside].name
	}
}

// entryOf returns the object, or the directory with its slash, that holds name and is directly in prefix's directory.
func entryOf(name, prefix string) string {
	if slash := strings.IndexByte(name[len(prefix):], '/'); slash >= 0 {
		return name[:len(prefix)+slash+1]
	}
	return name
}

// beyond returns the name after which a listing goes on from an entry. For a directory, that is the name with the
// character that follows the slash. An object of exactly that name is missed, but the registry writes none beside a directory.
func beyond(entry string) string {
	if dir, ok := strings.CutSuffix(entry, "/"); ok {
		return dir + "0"
	}
	return entry
}

// spread divides a range that begins beyond entry by one character of the names. One page has reached from earlier to entry.
func (r keyRange) spread(earlier, entry string) []keyRange {
	at, final := spreadAt(earlier, entry, len(r.prefix))
	if final == 0 {
		return []keyRange{r}
	}
	const highest = string(unicode.MaxRune)
	stem := entry[:at]
	ranges := []keyRange{{entry[:at+1], r.after}}
	for c := rune(entry[at]) + 1; c <= final; c++ {
		ranges = append(ranges, keyRange{prefix: stem + string(c)})
	}
	ranges = append(ranges, keyRange{stem, stem + string(final) + highest})
	if stem != r.prefix {
		ranges = append(ranges, keyRange{r.prefix, stem + highest})
	}
	return ranges
}

// spreadAt guesses a position in entry, not before least, at which each character begins about a page of names or more.
// It also returns the last character that is likely there, or 0 if it has no guess.
func spreadAt(earlier, entry string, least int) (at int, final rune) {
	entry = strings.TrimSuffix(entry, "/")
	slash := strings.LastIndexByte(entry, '/')
	name := entry[slash+1:]
	if !layout.IsRepository(name) || strings.HasSuffix(entry[:slash+1], "/"+layout.ManifestsDir+"/") {
		return 0, 0 // The registry's own directories have few siblings.
	}
	for at < min(len(earlier), len(entry)) && earlier[at] == entry[at] {
		at++
	}
	if at == min(len(earlier), len(entry)) {
		return 0, 0
	}
	const shortestHash = 7
	isHash := len(name) >= shortestHash && layout.IsHex(name)
	switch {
	case at > least && (isHash || finalOf(entry[at-1], false) == finalOf(entry[at], false)):
		at--
	case entry[at]-earlier[at] > 2:
		return 0, 0
	}
	return at, finalOf(entry[at], isHash)
}

// finalOf returns the last digit for a digit, the last letter for a small letter, and otherwise 0.
func finalOf(c byte, isHash bool) rune {
	switch {
	case '0' <= c && c <= '9':
		return '9'
	case isHash:
		return 'f'
	case 'a' <= c && c <= 'z':
		return 'z'
	}
	return 0
}
