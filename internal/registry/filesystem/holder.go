package filesystem

import (
	"context"
	"errors"

	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

func (s *Store) Holder() store.Holder { return s }

// Spare claims nothing unless a collector is running, because retention would take the new mtimes for a pull.
func (s *Store) Spare(ctx context.Context, dirs []string, _ graph.Observer) error {
	if running, err := s.table.Collecting(); err != nil || !running {
		return err
	}
	c := s.table.Begin()
	err := c.Add(ctx, dirs...)
	return errors.Join(err, c.Release())
}
