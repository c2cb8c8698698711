package registry

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// proxyState is the file in which a pull-through cache schedules its own removals.
const proxyState = "scheduler-state.json"

// store is a root that was found to be a registry's.
type store struct {
	root  layout.Root
	table *claim.Table
	// collector is nil until lock.
	collector *claim.Collector
}

func openStore(dir string) (*store, error) {
	if dir == "" {
		return nil, api.BadInput("the root is empty; give the registry's rootdirectory")
	}
	root, err := layout.NewRoot(dir)
	if err != nil {
		return nil, api.Refused("cannot open the registry's root %s: %v", dir, err)
	}
	table, err := claim.Open(string(root))
	if err != nil {
		return nil, api.Refused("cannot open the registry's root: %v", err)
	}
	s := &store{root: root, table: table}
	if err := s.recognize(); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *store) recognize() error {
	if s.has(proxyState) {
		return api.Refused("%s is the store of a pull-through cache (it has %s), which expires its own content", s.root, proxyState)
	}
	switch _, err := os.Stat(s.root.Path(layout.Tree)); {
	case err == nil:
		return graph.Probe(s.root)
	case !errors.Is(err, fs.ErrNotExist) || s.has("docker") && !s.isDir("docker"): // the latter is a dangling link
		return api.Refused("cannot read the store: %v", err)
	}
	if live, _ := s.table.GateIsLive(); live || s.has(claim.Dir) {
		return nil // no push yet
	}
	hint := "give the rootdirectory of the registry's filesystem driver"
	if above, _, ok := strings.Cut(string(s.root)+"/", "/docker/"); ok && s.isDir(above+"/"+layout.Tree) {
		hint = "the root is " + above
	}
	return api.Refused("%s is not a registry's root: it has no %s; %s", s.root, layout.Tree, hint)
}

func (s *store) has(name string) bool {
	_, err := os.Lstat(s.root.Path(name))
	return err == nil
}

func (s *store) isDir(name string) bool {
	info, err := os.Stat(s.root.Path(name))
	return err == nil && info.IsDir()
}

// lock earns the right to write. Unless the caller vouches for the registry, that takes a live gate.
func (s *store) lock(vouched bool) error {
	if !vouched {
		if live, err := s.table.GateIsLive(); err != nil {
			return api.Refused("cannot tell whether a gate is running: %v", err)
		} else if !live {
			return api.Refused("no gate is running on %s, so a push could lose its layers; put \"drydock gate\" "+
				"in front of the registry, or stop the registry and add --offline", s.root)
		}
	}
	var err error
	if s.collector, err = s.table.Collect(); errors.Is(err, claim.ErrCollecting) {
		return api.Refused("another collection is running on %s; wait for it to end", s.root)
	} else if err != nil {
		return api.Refused("cannot lock the store: %v; run as the registry's user, on a writable volume", err)
	}
	return nil
}

// close only gives up locks, which cannot fail in a way that matters.
func (s *store) close() {
	if s.collector != nil {
		_ = s.collector.Close()
	}
	_ = s.table.Close()
}
