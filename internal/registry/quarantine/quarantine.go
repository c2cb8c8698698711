// Package quarantine is the stored format of the bytes that a repair has taken out of a registry. Each file holds what
// was stored under one digest, unchanged, and is named after that digest. The registry and the collector never read them.
package quarantine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// Dir is flat, and its name has the format's version.
const Dir = claim.Dir + "/quarantine.v1"

// Path is the name of the file for the bytes that were stored under d.
func Path(d layout.Digest) string { return Dir + "/" + d.Algorithm() + "-" + d.Hex() }

// Lister is the part of a store.Reader that shows the quarantine.
type Lister interface {
	List(ctx context.Context, dir string) ([]string, error)
}

// Deleter is the part of a store.Writer that empties it.
type Deleter interface {
	Delete(ctx context.Context, name string) error
}

// List returns the digests that have a file in the quarantine. It ignores files that Drydock did not write.
func List(ctx context.Context, files Lister) (digests []layout.Digest, err error) {
	names, err := files.List(ctx, Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s: %w", Dir, err)
	}
	for _, name := range names {
		d, ok := layout.ParseDigest(strings.Replace(name, "-", ":", 1))
		if ok {
			digests = append(digests, d)
		}
	}
	return digests, nil
}

// Erase deletes the files of the digests for which doomed is true, and returns those that it deleted. The store must be
// locked. If the error is nil, no such file remains.
func Erase(ctx context.Context, files Lister, w Deleter, doomed func(layout.Digest) bool) (erased []layout.Digest, err error) {
	digests, err := List(ctx, files)
	for _, d := range digests {
		if !doomed(d) {
			continue
		}
		if failure := w.Delete(ctx, Path(d)); failure != nil {
			err = errors.Join(err, fmt.Errorf("deleting %s: %w", Path(d), failure))
			continue
		}
		erased = append(erased, d)
	}
	return erased, err
}
