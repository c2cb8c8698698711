package objectstore

import (
	"context"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/internal/sleep"
)

const (
	// mergeGrace is how long a summary stands beside what it replaces. A listing that takes less time shows at least one of
	// the two. An undo reads no summaries, so a claim must also have run out well before it is deleted.
	mergeGrace = 3 * lifetime
	// fewestMerged is how many claims share the two requests of a merge.
	fewestMerged = 20
	// A gate begins another summary once its own is this large or this old. That limits its memory and what it writes
	// again and again, and lets a collection forget the names that are gone.
	mostSummarized = 20_000
	summarySpan    = 24 * time.Hour
)

// summarizer merges a gate's own claims, so that a run has few to read however long ago the last collection was. It
// works from memory, and reads nothing. claims.pml is a model of it.
type summarizer struct {
	*client

	mu       sync.Mutex
	unmerged []ownClaim

	// Only run uses the rest. summary is the name of the latest summary that may be replaced, or empty.
	summary    string
	generation uint64
	merged     history
	began      time.Time
	// replaced has the oldest merge first.
	replaced []replacement
}

// replacement names the objects that a summary has replaced, and that are still to be deleted.
type replacement struct {
	names []string
	// answered is when the summary's write was answered, by the monotonic clock.
	answered time.Time
}

type ownClaim struct {
	name    string
	content []byte
	// written is no earlier than the claim's LastModified.
	written time.Time
}

// add takes note of a claim that has just been written.
func (s *summarizer) add(name string, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The bucket tells its time in whole seconds.
	s.unmerged = append(s.unmerged, ownClaim{name, content, s.now().Add(time.Second)})
}

func (s *summarizer) run(ctx context.Context) {
	for sleep.For(ctx, lifetime) == nil {
		for len(s.replaced) > 0 && time.Since(s.replaced[0].answered) >= mergeGrace {
			s.discard(ctx, s.replaced[0].names)
			s.replaced = s.replaced[1:]
		}
		if own := s.take(); len(own) > 0 {
			s.merge(ctx, own)
		}
	}
}

// take returns the claims that are not merged yet, once there are enough.
func (s *summarizer) take() (own []ownClaim) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unmerged) >= fewestMerged {
		own, s.unmerged = s.unmerged, nil
	}
	return own
}

// merge writes a summary of some claims and of the latest summary. Whatever the gate fails to merge or to delete stays in
// the bucket for the next collection.
func (s *summarizer) merge(ctx context.Context, own []ownClaim) {
	if len(s.merged.uses) > mostSummarized || time.Since(s.began) > summarySpan {
		s.summary, s.merged, s.began = "", newHistory(), time.Now()
	}
	var replaced []string
	if s.summary != "" {
		replaced = append(replaced, s.summary)
	}
	for _, c := range own {
		if s.merged.decode(c.content, c.written) == nil {
			replaced = append(replaced, c.name)
		}
	}
	s.generation++
	summary := newSummaryKey(s.generation)
	if err := s.WriteFile(ctx, summary, encode(nil, 0, s.merged)); err != nil {
		return
	}
	s.summary = summary
	s.replaced = append(s.replaced, replacement{replaced, time.Now()})
}
