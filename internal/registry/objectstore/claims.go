package objectstore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/stamp"
)

// A gate's claims begin with "claim-". A summary must sort after everything that it replaces, so that a reader who lists
// too late to see one of those sees the summary. So its name has a letter later in the alphabet, and a counter.
const summaryPrefix = claimsDir + "/summary-"

func newSummaryKey(generation uint64) string {
	return newKey(claimsDir, fmt.Sprintf("summary-%016d", generation))
}

// claims is a collector's knowledge of all claims.
type claims struct {
	*client
	history
	// read holds the objects of the latest listing. The history includes them all.
	read map[string]bool
}

// refresh reads the claims that are new. When it returns nil, the history includes every claim that was written before
// the call.
//
// A listing that overlaps a merge can show neither the new summary nor what that replaces, as MinIO's do. A gate
// therefore deletes nothing until mergeGrace has passed. Another collection does not wait, but it merges seldom, so the
// second of two listings shows its summary.
func (c *claims) refresh(ctx context.Context) error {
	const mostListings, enough = 40, 2
	sound := 0
	for range mostListings {
		listed, slow, err := c.list(ctx)
		if err != nil {
			return err
		}
		merged, err := c.readNew(ctx, listed)
		if err != nil {
			return err
		}
		sound++
		if slow || merged {
			sound = 0
		}
		if sound == enough {
			return nil
		}
	}
	return errors.New("the claims in " + c.Path(claimsDir) + " keep vanishing before they can be read, or take too long to list")
}

// list also reports whether a page was so slow that a gate could have written a summary and deleted its claims meanwhile.
func (c *claims) list(ctx context.Context) (listed []object, slow bool, err error) {
	asked := time.Now()
	err = c.listPages(ctx, claimsDir+"/", true, func(p page) error {
		listed, slow = append(listed, p.objects...), slow || time.Since(asked) > mergeGrace/2
		asked = time.Now()
		return nil
	})
	return listed, slow, err
}

// readNew reports whether a gate or another collector has merged some of the claims away, into a summary that is not listed yet.
func (c *claims) readNew(ctx context.Context, listed []object) (bool, error) {
	var unread []object
	read := make(map[string]bool, len(listed))
	for _, o := range listed {
		if c.read[o.name] {
			read[o.name] = true
		} else {
			unread = append(unread, o)
		}
	}
	c.read = read
	var mu sync.Mutex
	var merged atomic.Bool
	err := each(ctx, len(unread), connections, func(ctx context.Context, i int) error {
		o := unread[i]
		content, err := c.ReadFile(ctx, o.name, math.MaxInt64)
		if vanished(err) {
			merged.Store(true)
			return nil
		} else if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if err := c.decode(content, o.modified); err != nil {
			return unreadableClaim{c.Path(o.name)}
		}
		read[o.name] = true
		return nil
	})
	return merged.Load(), err
}

// unreadableClaim stops a run, because the claim could hold any name.
type unreadableClaim struct{ path string }

func (e unreadableClaim) Error() string {
	return fmt.Sprintf("%s is not a claim that this version of Drydock understands, so any image could be in use; "+
		"if a newer gate wrote it, collect with that version, and otherwise delete it together with "+claim.Dir+"/pulls.json, "+
		"because it may be the only record of some pulls", e.path)
}

// merge replaces all claims that have been read with one summary.
func (c *claims) merge(ctx context.Context) error {
	var replaced []string
	var generation uint64
	for name := range c.read {
		replaced = append(replaced, name)
		if rest, ok := strings.CutPrefix(name, summaryPrefix); ok {
			var n uint64
			_, _ = fmt.Sscanf(rest, "%d", &n) // Only newSummaryKey makes such names.
			generation = max(generation, n)
		}
	}
	summary := newSummaryKey(generation + 1)
	if err := c.WriteFile(ctx, summary, encode(nil, 0, c.history)); err != nil {
		return err
	}
	c.read[summary] = true
	c.discard(ctx, replaced)
	return nil
}

// forget drops the names that the scan did not find, unless they were used since a given time. It reports whether there
// were any.
func (c *claims) forget(g *graph.Graph, since time.Time) bool {
	if len(c.uses) == 0 {
		return false
	}
	unknown := map[id]bool{}
	for name, u := range c.uses {
		if u.last() < since.UnixNano() {
			unknown[name] = true
		}
	}
	for n := range g.Nodes() {
		delete(unknown, idOf(n.Dir()))
		if n.Kind == graph.Tag {
			delete(unknown, restorationOf(n.Dir(), n.Link()))
		}
	}
	for _, repo := range g.Repositories {
		delete(unknown, idOf(repo.Dir.Tags()))
		for _, n := range repo.Revisions {
			delete(unknown, idOf(stamp.Pulled(n.Dir())))
			delete(unknown, idOf(stamp.Untagged(n.Dir())))
		}
	}
	for name := range unknown {
		delete(c.uses, name)
		delete(c.pushes, name)
	}
	return len(unknown) > 0
}

// apply adds the claims' times to the nodes' own.
func (c *claims) apply(g *graph.Graph) {
	if len(c.uses) == 0 {
		return
	}
	for n := range g.Nodes() {
		name := idOf(n.Dir())
		u := c.uses[name]
		if n.Kind != graph.Tag && n.Kind != graph.Revision {
			n.Used = max(n.Used, u.last())
			continue
		}
		if p, ok := c.pushes[name]; ok && n.Kind == graph.Tag && (justBefore(n.Pushed(), p.written) || c.restoredAfter(n, p)) {
			redate(n, p)
		}
		// Retention ranks by Used, and reports show it as the last pull. A request that the registry rejects changes neither.
		n.Used = max(n.Used, u.accepted)
		n.SetClaimed(u.claimed)
	}
	for _, repo := range g.Repositories {
		repo.LastTagged = max(repo.LastTagged, c.uses[idOf(repo.Dir.Tags())].accepted)
	}
	stamp.Apply(g, func(name string) int64 { return c.uses[idOf(name)].accepted })
}

// justBefore reports whether an object's LastModified belongs to a write that ended at a given time. If not, the object
// has been written again or copied since.
func justBefore(modified, ended int64) bool {
	return ended-int64(4*time.Second) < modified && modified <= ended+int64(time.Second)
}

func redate(tag *graph.Node, p push) {
	tag.Used = p.rank
	tag.SetPushed(p.rank)
	for _, revision := range tag.Needs() {
		// A push links its manifest just before its tag. That is how retention tells pushes from a copy.
		if revision.Kind == graph.Revision && p.rank == p.written && justBefore(revision.Pushed(), p.written) {
			revision.SetPushed(max(revision.Pushed(), p.rank))
		}
	}
}
