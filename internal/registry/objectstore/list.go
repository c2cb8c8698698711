package objectstore

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

const pageSize = driver.PageSize

// errEnough ends a listing early.
var errEnough = errors.New("no more entries are needed")

// object is an entry of a listing.
type object struct {
	// name is relative to the root.
	name     string
	size     int64
	modified time.Time
	// etag has no quotes.
	etag string
}

// page holds some of a listing's objects and directories. Keys that end in a slash, which some tools write to show a
// directory, are left out.
type page struct {
	objects []object
	dirs    []string
	// more is set if another page follows.
	more bool
}

// listPages calls visit with each page of the names that begin with prefix. If shallow is set, whatever lies beyond the
// next slash is reported only as a directory. Such a directory may turn out to have no keys. Otherwise some servers
// silently omit objects.
func (c *client) listPages(ctx context.Context, prefix string, shallow bool, visit func(page) error) error {
	return c.follow(ctx, c.driver.List, driver.Query{Prefix: c.root.Key(prefix), Shallow: shallow}, visit)
}

// lister returns one page of a listing.
type lister func(context.Context, driver.Query) (driver.Page, error)

// follow calls visit with the page that a query asks for, and with each page after it.
func (c *client) follow(ctx context.Context, list lister, query driver.Query, visit func(page) error) error {
	for {
		listed, err := list(ctx, query)
		if err != nil {
			return c.failure("list", query.Prefix[len(c.root.Key("")):], err)
		}
		if err := visit(c.pageOf(listed)); err != nil || listed.Next == "" {
			return err
		}
		query.Token = listed.Next
	}
}

func (c *client) pageOf(listed driver.Page) page {
	root := len(c.root.Key(""))
	p := page{objects: make([]object, 0, len(listed.Objects)), more: listed.Next != ""}
	for _, o := range listed.Objects {
		if name := o.Key[root:]; name != "" && !strings.HasSuffix(name, "/") {
			p.objects = append(p.objects, object{name, o.Size, o.Modified, o.ETag})
		}
	}
	for _, dir := range listed.Dirs {
		p.dirs = append(p.dirs, strings.TrimSuffix(dir[root:], "/"))
	}
	return p
}

// listDir returns what is directly in a directory.
func (c *client) listDir(ctx context.Context, dir string) (all page, err error) {
	err = c.listPages(ctx, dir+"/", true, func(p page) error {
		all.objects, all.dirs = append(all.objects, p.objects...), append(all.dirs, p.dirs...)
		return nil
	})
	slices.Sort(all.dirs)
	all.dirs = slices.Compact(all.dirs)
	return all, err
}

// walk visits every object below dir, with one request for each directory. It omits nothing.
func (c *client) walk(ctx context.Context, dir string, visit func(object) error) error {
	return c.listPages(ctx, dir+"/", true, func(p page) error {
		for _, o := range p.objects {
			if err := visit(o); err != nil {
				return err
			}
		}
		for _, sub := range p.dirs {
			if err := c.walk(ctx, sub, visit); err != nil {
				return err
			}
		}
		return nil
	})
}

// lookup returns nil if name is an object, or a directory that holds one.
func (c *client) lookup(ctx context.Context, name string) error {
	err := c.listPages(ctx, name, true, func(p page) error {
		switch {
		case slices.ContainsFunc(p.objects, func(o object) bool { return o.name == name }):
			return errEnough
		case slices.Contains(p.dirs, name):
			return c.walk(ctx, name, func(object) error { return errEnough })
		}
		return nil
	})
	switch {
	case errors.Is(err, errEnough):
		return nil
	case err == nil:
		return fs.ErrNotExist
	}
	return err
}

func (c *client) List(ctx context.Context, dir string) ([]string, error) {
	p, err := c.listDir(ctx, dir)
	if err != nil {
		return nil, err
	}
	var entries []string
	for _, name := range p.names() {
		entries = append(entries, name[len(dir)+1:])
	}
	slices.Sort(entries)
	return slices.Compact(entries), nil
}

func (p page) names() []string {
	names := slices.Clone(p.dirs)
	for _, o := range p.objects {
		names = append(names, o.name)
	}
	return names
}
