package objectstore

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

func (s *Store) Holder() store.Holder { return s }

// Spare always writes a claim, because markers cannot prove that no collector is running. The claim is never confirmed, so
// it counts towards the minimum age, but not as a pull.
func (s *Store) Spare(ctx context.Context, dirs []string, observer graph.Observer) error {
	names := make([]id, len(dirs))
	for i, dir := range dirs {
		names[i] = idOf(dir)
	}
	c := s.startClaimer(undoClaim, func(error) {}) // A claim that has run out is written again.
	request := &requestClaim{claimer: c, log: zerolog.Nop()}
	err := request.securePatiently(ctx, names, func(until time.Time) { announceWait(observer, until, "a collection's deletes") })
	return errors.Join(err, c.stop())
}
