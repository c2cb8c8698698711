package registry

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// A goal of free space assumes that removing a blob frees its size. Where snapshots or hard links hold deleted files, it
// does not, and each scheduled run would expire more tags. So a run checks that assumption, and warns the next one.

// unfreedFile exists, empty, from a run that gained no space until one that does. Its name ends with its format's version.
const unfreedFile = claim.Dir + "/unfreed.v1"

// leastMeasurable is the smallest removal that other writes to the volume are unlikely to hide.
const leastMeasurable = 8 << 20

// freeingPatience is how long a filesystem may take to count deleted files as free. Btrfs takes up to 30 seconds.
var freeingPatience = time.Minute

// refuseUnfreed keeps a run that nobody has confirmed from removing more after the last one freed nothing.
func (p *plan) refuseUnfreed(ctx context.Context, s store.Reader) error {
	if p.room == nil || p.opts.Confirmed || p.room.Verdict == api.FreeHasRoom || errors.Is(s.Lookup(ctx, unfreedFile), fs.ErrNotExist) {
		return nil
	}
	return api.Refused("nothing was changed: what the last run with --free removed did not become free, so removing more may not help; " +
		"delete the volume's snapshots, or confirm one run with --yes")
}

// proveFreed fails a run with a goal of free space if the volume gained less than a quarter of the blobs that it removed.
// before is the volume's space just before their removal.
func (p *plan) proveFreed(ctx context.Context, s store.Store, w store.Writer, before store.Space) error {
	var removed int64
	for _, n := range p.graph.Blobs {
		if n.Gone && !p.setsAside(n) {
			removed += n.Size()
		}
	}
	for deadline := time.Now().Add(freeingPatience); removed >= leastMeasurable; {
		now, err := s.Space()
		if err != nil {
			return err
		}
		gained := now.Free + now.Reserved - before.Free - before.Reserved
		if gained >= removed/4 {
			break
		}
		if time.Now().After(deadline) {
			_ = w.WriteUnsynced(ctx, unfreedFile, nil) // If even this does not fit, the failure still tells somebody.
			return api.Failed("%s was removed, but the volume gained only %s, as happens if snapshots or hard links hold deleted files; "+
				"until it has room again, --free needs --yes", size(removed), size(gained))
		}
		if err := sleep.For(ctx, time.Second); err != nil {
			return err
		}
	}
	_ = w.Delete(ctx, unfreedFile) // If it stays, the next run is only more careful.
	return nil
}
