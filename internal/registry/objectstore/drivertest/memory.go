// Package drivertest has the suite that every driver must pass, and a driver that keeps its objects in memory.
package drivertest

import (
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// Memory is a bucket that needs no network. It takes its time from package time, so inside a bubble of testing/synctest
// the test controls its clock. The zero value is empty.
type Memory struct {
	mu               sync.Mutex
	objects, uploads map[string]stored
}

type stored struct {
	content  string
	modified time.Time
}

func (s stored) describe(key string) driver.Object {
	return driver.Object{Key: key, Size: int64(len(s.content)), Modified: s.modified, ETag: fmt.Sprintf("%x", md5.Sum([]byte(s.content)))}
}

// locked runs one request.
func (m *Memory) locked(do func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.objects == nil {
		m.objects, m.uploads = map[string]stored{}, map[string]stored{}
	}
	return do()
}

// BeginMultipart starts a multipart upload that has one part.
func (m *Memory) BeginMultipart(key, part string) {
	_ = m.locked(func() error {
		m.uploads[key] = stored{part, time.Now().Truncate(time.Second)}
		return nil
	})
}

// Op is a kind of request.
type Op int

// These are the kinds of requests. Stat and Copy count as Get, and whatever concerns multipart uploads as Other.
const (
	Other Op = iota
	List
	Get
	Put
	Delete
	DeleteAll
)

// Call is a request, as a Fault sees it.
type Call struct {
	Op Op
	// Keys has the keys that the request names, or the prefix of a listing.
	Keys   []string
	Permit *driver.Permit
	// Pass lets the bucket carry out the request. It works even after the Fault has returned, and any number of times.
	Pass func() error
}

// Fault handles a request in place of the bucket. If it returns an error that does not match driver.ErrRejected, the
// request has had no clear answer.
type Fault func(ctx context.Context, call Call) error

// Driver is one process's way into a Memory. It never retries.
type Driver struct {
	Bucket *Memory
	// Fault sees every request, unless it is nil.
	Fault            Fault
	CompleteListings bool

	patience driver.Patience
	mu       sync.Mutex
	requests api.BucketRequests
}

var errExpired = fmt.Errorf("%w: its permit has expired", driver.ErrRejected)

// request counts a call in a field of d.requests, and carries it out with do.
func (d *Driver) request(ctx context.Context, count *int64, call Call, do func(*Memory) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	d.mu.Lock()
	*count++
	d.mu.Unlock()
	p := call.Permit
	call.Pass = func() error {
		if p != nil && time.Since(p.Signed) > cmp.Or(p.Life, driver.DefaultLife) {
			return errExpired
		}
		return d.Bucket.locked(func() error { return do(d.Bucket) })
	}
	if d.Fault == nil {
		return call.Pass()
	}
	ctx, cancel := context.WithTimeout(ctx, d.patience.Call)
	defer cancel()
	err := d.Fault(ctx, call)
	if err != nil && p != nil && !errors.Is(err, driver.ErrRejected) {
		p.Unclear.Store(true)
	}
	return err
}

func (d *Driver) Connect(_ context.Context, patience driver.Patience) error {
	d.patience = patience
	return nil
}

// List uses the first key of the next page as its token.
func (d *Driver) List(ctx context.Context, query driver.Query) (page driver.Page, err error) {
	err = d.request(ctx, &d.requests.List, Call{Op: List, Keys: []string{query.Prefix}}, func(m *Memory) error {
		page = m.list(query)
		return nil
	})
	return page, err
}

func (m *Memory) list(query driver.Query) (page driver.Page) {
	var keys []string
	for key := range m.objects {
		if strings.HasPrefix(key, query.Prefix) && key > query.After && key >= query.Token {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		first, _, nested := strings.Cut(key[len(query.Prefix):], "/")
		dir := query.Prefix + first + "/"
		switch {
		case len(page.Dirs) > 0 && page.Dirs[len(page.Dirs)-1] == dir && nested:
		case len(page.Objects)+len(page.Dirs) == driver.PageSize:
			page.Next = key
			return page
		case nested && query.Shallow:
			page.Dirs = append(page.Dirs, dir)
		default:
			page.Objects = append(page.Objects, m.objects[key].describe(key))
		}
	}
	return page
}

func (d *Driver) read(ctx context.Context, key string) (found stored, err error) {
	err = d.request(ctx, &d.requests.Get, Call{Op: Get, Keys: []string{key}}, func(m *Memory) error {
		var exists bool
		if found, exists = m.objects[key]; !exists {
			return fs.ErrNotExist
		}
		return nil
	})
	return found, err
}

func (d *Driver) Get(ctx context.Context, key string, limit int64) ([]byte, driver.Object, error) {
	found, err := d.read(ctx, key)
	if err != nil || int64(len(found.content)) > limit {
		return nil, found.describe(key), err
	}
	return []byte(found.content), found.describe(key), nil
}

func (d *Driver) Stat(ctx context.Context, key string) (driver.Object, error) {
	found, err := d.read(ctx, key)
	return found.describe(key), err
}

func (d *Driver) Copy(ctx context.Context, w io.Writer, key string) error {
	found, err := d.read(ctx, key)
	if err == nil {
		_, err = io.WriteString(w, found.content)
	}
	return err
}

// Put gives an object a time in whole seconds, as S3 does.
func (d *Driver) Put(ctx context.Context, key string, content []byte, conditions driver.Conditions) error {
	return d.request(ctx, &d.requests.Put, Call{Op: Put, Keys: []string{key}, Permit: conditions.Permit}, func(m *Memory) error {
		found, exists := m.objects[key]
		if conditions.Absent && exists || conditions.ETag != "" && (!exists || conditions.ETag != found.describe(key).ETag) {
			return fmt.Errorf("%w: %w", driver.ErrRejected, driver.ErrCondition)
		}
		m.objects[key] = stored{string(content), time.Now().Truncate(time.Second)}
		return nil
	})
}

func (d *Driver) Delete(ctx context.Context, key string) error {
	return d.request(ctx, &d.requests.Delete, Call{Op: Delete, Keys: []string{key}}, func(m *Memory) error {
		delete(m.objects, key)
		return nil
	})
}

func (d *Driver) DeleteAll(ctx context.Context, permit *driver.Permit, keys []string) map[string]error {
	err := d.request(ctx, &d.requests.Delete, Call{Op: DeleteAll, Keys: keys, Permit: permit}, func(m *Memory) error {
		for _, key := range keys {
			delete(m.objects, key)
		}
		return nil
	})
	if err == nil {
		return nil
	}
	failures := map[string]error{}
	for _, key := range keys {
		failures[key] = err
	}
	return failures
}

func (d *Driver) Multiparts(ctx context.Context, prefix string) (found []driver.Multipart, err error) {
	err = d.request(ctx, &d.requests.List, Call{Keys: []string{prefix}}, func(m *Memory) error {
		for _, key := range slices.Sorted(maps.Keys(m.uploads)) {
			if strings.HasPrefix(key, prefix) {
				found = append(found, driver.Multipart{Key: key, ID: "1", Began: m.uploads[key].modified})
			}
		}
		return nil
	})
	return found, err
}

func (d *Driver) Measure(ctx context.Context, upload driver.Multipart) (size int64, written time.Time, err error) {
	err = d.request(ctx, &d.requests.List, Call{Keys: []string{upload.Key}}, func(m *Memory) error {
		part, exists := m.uploads[upload.Key]
		if !exists {
			return fs.ErrNotExist
		}
		size, written = int64(len(part.content)), part.modified
		return nil
	})
	return size, written, err
}

func (d *Driver) Abort(ctx context.Context, permit *driver.Permit, upload driver.Multipart) error {
	return d.request(ctx, &d.requests.Delete, Call{Keys: []string{upload.Key}, Permit: permit}, func(m *Memory) error {
		delete(m.uploads, upload.Key)
		return nil
	})
}

func (*Driver) Versioning(context.Context) driver.Versioning { return driver.VersioningOff }

func (*Driver) Now() time.Time { return time.Now().Round(0) }

func (d *Driver) Traits() driver.Traits {
	return driver.Traits{Dated: true, CompleteListings: d.CompleteListings}
}

func (d *Driver) Requests() api.BucketRequests {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.requests
}

func (*Driver) Server() string { return "memory" }

// Misconfigured finds nothing, because a Memory has neither an address nor credentials.
func (*Driver) Misconfigured(error) error { return nil }
