// Package filesystem implements store.Store for Distribution's filesystem driver. The gate and the collector
// exclude each other with the file locks and mtimes of package claim.
package filesystem

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/disk"
	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// Store is a registry's rootdirectory. It is also its own store.Writer and store.Gate.
type Store struct {
	rootDir
	// Removers is how many removals run at once. They wait for the disk, so it exceeds the number of CPUs.
	Removers int
	// Unlink removes one file or empty directory. Tests replace it to inject failures.
	Unlink func(path string) error

	table *claim.Table
	// collector is nil until Lock.
	collector *claim.Collector
	// oldStamps are the stamps that had outlived their use when the latest Scan read them.
	oldStamps []string
}

// New returns the store in a directory, without accessing it.
func New(dir string) *Store { return &Store{rootDir: rootDir(dir), Removers: 32, Unlink: unlink} }

// openTable resolves the root and opens its claims.
func (s *Store) openTable() error {
	dir, err := filepath.Abs(string(s.rootDir))
	if err != nil {
		return err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	s.rootDir = rootDir(dir)
	s.table, err = claim.Open(dir)
	return err
}

func (s *Store) Open(context.Context) error {
	if s.rootDir == "" {
		return api.BadInput("--root is empty; give the rootdirectory of the registry's filesystem driver")
	}
	if err := s.openTable(); err != nil {
		return api.Refused("cannot open the registry's root %s: %v", s.rootDir, err)
	}
	_, err := os.Stat(s.Path(layout.Tree))
	switch {
	case err == nil:
		return probe(s.rootDir)
	case !vanished(err) || s.has("docker") && !s.isDir("docker"): // The second case is a dangling symbolic link.
		return api.Refused("cannot read the registry's store: %v", err)
	}
	live, _ := s.table.GateIsLive()
	if live || s.has(claim.Dir) {
		return nil // A gate has run here, so this is a registry that has had no push yet.
	}
	hint := "give the rootdirectory of the registry's filesystem driver"
	above, _, ok := strings.Cut(s.Path(""), "/docker/")
	if ok && s.isDir(above+"/"+layout.Tree) {
		hint = "the root is " + above
	}
	return api.Refused("%s is not a registry's root: it has no %s; %s", s.rootDir, layout.Tree, hint)
}

func (s *Store) Space() (store.Space, error) {
	space, err := disk.Measure(string(s.rootDir))
	return store.Space(space), err
}

func (*Store) ExpectScan(context.Context) {}

func (*Store) Requests() api.BucketRequests { return api.BucketRequests{} }

// Lock can only see gates that run on this machine.
func (s *Store) Lock(_ context.Context, vouched bool) (store.Writer, error) {
	if !vouched {
		if live, err := s.table.GateIsLive(); err != nil {
			return nil, api.Refused("cannot tell whether a gate is running on %s: %v", s.rootDir, err)
		} else if !live {
			return nil, api.Refused("no gate is running on %s, so a push could lose its layers; put \"drydock gate\" "+
				"in front of the registry, or stop the registry and add --offline", s.rootDir)
		}
	}
	var err error
	s.collector, err = s.table.Collect()
	if errors.Is(err, claim.ErrCollecting) {
		return nil, api.Refused("another collection is running on %s; wait for it to end", s.rootDir)
	} else if err != nil {
		return nil, api.Refused("cannot lock the store: %v; run Drydock as the registry's user, on a writable volume", err)
	}
	return s, nil
}

// WriteFile gives the file the owner and permissions of its directory.
func (s *Store) WriteFile(_ context.Context, name string, content []byte) error {
	if err := claim.MkdirAll(filepath.Dir(s.Path(name))); err != nil {
		return err
	}
	return claim.WriteFile(s.Path(name), content)
}

// WriteUnsynced avoids an fsync, which on a busy volume would hold up the whole collection.
func (s *Store) WriteUnsynced(_ context.Context, name string, content []byte) error {
	return claim.WriteUnsynced(s.Path(name), content)
}

func (s *Store) Delete(_ context.Context, name string) error { return s.unlinkAll(name) }

func (s *Store) Close() (err error) {
	if s.collector != nil {
		err = s.collector.Close()
	}
	if s.table != nil {
		err = errors.Join(err, s.table.Close())
	}
	return err
}
