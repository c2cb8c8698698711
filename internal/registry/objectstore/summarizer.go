package objectstore

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/internal/sleep"
)

const (
	// ripeAge is when a gate may merge a claim. An undo reads no summaries, so the claim must have run out well before.
	ripeAge = 3 * lifetime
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

	mu sync.Mutex
	// unmerged has the oldest claim first.
	unmerged []ownClaim

	// Only run uses the rest. summary is the name of the latest summary that may be replaced, or empty.
	summary    string
	generation uint64
	merged     history
	began      time.Time
}

type ownClaim struct {
	name    string
	content []byte
	// answered is by the monotonic clock, and written is no earlier than the claim's LastModified.
	answered, written time.Time
}

// add takes note of a claim that has just been written.
func (s *summarizer) add(name string, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The bucket tells its time in whole seconds.
	s.unmerged = append(s.unmerged, ownClaim{name, content, time.Now(), s.now().Add(time.Second)})
}

func (s *summarizer) run(ctx context.Context) {
	for sleep.For(ctx, lifetime) == nil {
		if ripe := s.takeRipe(); len(ripe) > 0 {
			s.merge(ctx, ripe)
		}
	}
}

// takeRipe returns the claims that may be merged, once there are enough.
func (s *summarizer) takeRipe() []ownClaim {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := 0
	for count < len(s.unmerged) && time.Since(s.unmerged[count].answered) >= ripeAge {
		count++
	}
	if count < fewestMerged {
		return nil
	}
	ripe := s.unmerged[:count]
	s.unmerged = slices.Clone(s.unmerged[count:])
	return ripe
}

// merge replaces some claims, and the latest summary, with a new summary. Whatever it fails to merge or to delete stays in
// the bucket for the next collection.
func (s *summarizer) merge(ctx context.Context, ripe []ownClaim) {
	if len(s.merged.uses) > mostSummarized || time.Since(s.began) > summarySpan {
		s.summary, s.merged, s.began = "", newHistory(), time.Now()
	}
	var replaced []string
	if s.summary != "" {
		replaced = append(replaced, s.summary)
	}
	for _, c := range ripe {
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
	s.discard(ctx, replaced)
}
