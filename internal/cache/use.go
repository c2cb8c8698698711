package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
)

// Use is a builder's claim on one entry: a shared lock that keeps a clean from removing it.
type Use struct {
	tables []*claim.Table
	claims []*claim.Claim
}

// Claim locks the entry at dir, marks it as used, and creates it if it does not exist. It waits only while a clean is
// comparing or renaming that same entry.
func Claim(ctx context.Context, dir string) (*Use, error) {
	// The name is checked before the path is cleaned, which would turn "entry/.." into the cache's root.
	if err := api.ValidateCacheEntry(filepath.Base(dir)); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if filepath.Dir(dir) == "/" {
		return nil, api.BadInput("%s is not inside a cache; claim an entry, such as %s/NAME", dir, dir)
	}
	u := &Use{}
	if err := u.take(ctx, dir); err != nil {
		return nil, errors.Join(err, u.Release())
	}
	return u, nil
}

func (u *Use) take(ctx context.Context, dir string) error {
	if err := u.holdEnclosing(ctx, filepath.Dir(dir)); err != nil {
		return err
	}
	c, err := u.begin(filepath.Dir(dir))
	if err != nil {
		return api.BadInput("%s must be a direct child of a cache's root: %v", dir, err)
	}
	if err := c.Add(ctx, filepath.Base(dir)); err != nil {
		return err
	}
	// The directory is created after the lock is taken, because until then a clean could still remove it.
	if err := claim.MkdirAll(dir); err != nil {
		return fmt.Errorf("creating the entry: %w", err)
	}
	info, err := os.Lstat(dir)
	if err == nil && !info.IsDir() {
		return api.BadInput("%s is not a directory; a claim on a link or a file would protect nothing", dir)
	}
	return err
}

// holdEnclosing locks every entry of an enclosing cache that is dir or contains it. Without that, claiming a
// subdirectory of an entry would appear to work and protect nothing.
func (u *Use) holdEnclosing(ctx context.Context, dir string) error {
	for root := filepath.Dir(dir); root != dir; dir, root = root, filepath.Dir(root) {
		if !claim.Prepared(root) {
			continue
		}
		c, err := u.begin(root)
		if err == nil {
			err = c.Hold(ctx, filepath.Base(dir))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *Use) begin(root string) (*claim.Claim, error) {
	table, err := claim.Open(root)
	if err != nil {
		return nil, err
	}
	c := table.Begin()
	u.tables, u.claims = append(u.tables, table), append(u.claims, c)
	return c, nil
}

// Release marks the entry as used once more, and unlocks it.
func (u *Use) Release() (err error) {
	for i := len(u.claims) - 1; i >= 0; i-- {
		err = errors.Join(err, u.claims[i].Release(), u.tables[i].Close())
	}
	return err
}
