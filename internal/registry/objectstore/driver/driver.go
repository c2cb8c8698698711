// Package driver says what the protocol of package objectstore needs from a server. Package s3 is a driver, and package
// drivertest has the suite that every driver must pass, and a driver that keeps its objects in memory.
package driver

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Driver stores bytes under the keys of one bucket. It is safe for concurrent use, and retries what may pass.
//
// Images stay whole only if the driver and its server give these guarantees:
//
//  1. A write is atomic. Once a write or a delete has been answered, every later read and shallow listing shows it.
//  2. A shallow listing omits nothing that existed throughout it, and gives a directory's objects in the order of their
//     keys. A deep listing may omit objects unless Traits says that it does not, and its order is the server's own.
//  3. An answer that was cut off is an error, and never a shorter page or object.
//  4. An error matches fs.ErrNotExist only if the server said that the key does not exist.
//  5. One clock gives Now and every object's Modified. Modified is not before the second in which the write was sent.
//  6. A change under a Permit is refused once that has expired, however often it is sent.
//  7. If a change under a Permit may still take effect when its call returns, the Permit is Unclear.
//  8. A write whose Conditions do not hold changes nothing.
//
// Servers differ, so a run tries 1, 6 and 8 before it relies on them. It can do without 8, and offline without 6.
type Driver interface {
	// Connect comes before any call that takes a context. It reads the configuration, and makes no request.
	Connect(ctx context.Context, patience Patience) error

	// List returns one page of a listing.
	List(ctx context.Context, query Query) (Page, error)
	// Get describes an object, and returns its content unless that has more than limit bytes.
	Get(ctx context.Context, key string, limit int64) ([]byte, Object, error)
	// Stat describes an object.
	Stat(ctx context.Context, key string) (Object, error)
	// Copy streams an object to w. It has no time limit, because a layer may be very large.
	Copy(ctx context.Context, w io.Writer, key string) error
	// Put writes an object.
	Put(ctx context.Context, key string, content []byte, conditions Conditions) error
	// Upload streams an object of any size. If content ends in an error, it writes nothing and returns that error.
	Upload(ctx context.Context, key string, content io.Reader) error
	// Delete deletes an object, if it exists.
	Delete(ctx context.Context, key string) error
	// DeleteAll deletes up to PageSize objects in any order, and returns the error of each key that may remain.
	DeleteAll(ctx context.Context, permit *Permit, keys []string) map[string]error

	// Multiparts returns the unfinished multipart uploads whose keys begin with prefix, without their sizes. Some servers
	// list one only if the prefix is its whole key.
	Multiparts(ctx context.Context, prefix string) ([]Multipart, error)
	// Measure returns the size of all parts of an upload, and the time of the latest, which is zero if it has none.
	Measure(ctx context.Context, upload Multipart) (size int64, written time.Time, err error)
	// Abort ends a multipart upload and frees its parts, if it exists.
	Abort(ctx context.Context, permit *Permit, upload Multipart) error

	// Versioning asks whether the bucket keeps what is deleted.
	Versioning(ctx context.Context) Versioning
	// Now returns the time by the server's clock, and is at most a second ahead of it.
	Now() time.Time
	// Traits returns what the answers so far have shown of the server.
	Traits() Traits
	// Requests counts the requests so far, including retries.
	Requests() api.BucketRequests
	// Server names the server in messages.
	Server() string
	// Misconfigured returns a refusal if err shows that the bucket, its address or the credentials are wrong, and
	// otherwise nil.
	Misconfigured(err error) error
}

// PageSize is the most keys that one request lists or deletes.
const PageSize = 1000

// A driver's errors match these where they apply. One error may match several.
var (
	// ErrRejected means that the server considered the request and will not carry it out. It is neither busy nor broken.
	ErrRejected = errors.New("the bucket rejected the request")
	// ErrCondition means that the Conditions of a write did not hold.
	ErrCondition = errors.New("the object is not as the write expects")
	// ErrConflict means that a conditional write lost against another write of the same key.
	ErrConflict = errors.New("another write of the object came first")
	// ErrArchived means that an object exists, but cannot be read until it is restored from an archive.
	ErrArchived = errors.New("the object is archived")
)

// Patience says how hard a driver tries.
type Patience struct {
	Attempts int
	// Call limits one call with all of its attempts.
	Call time.Duration
}

// Object describes what is stored under a key.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
	// ETag changes with the content, and is never empty. If it looks like the content's MD5 in hexadecimal, it is that.
	ETag string
}

// Query asks for the keys that begin with Prefix and sort after After.
type Query struct {
	Prefix string
	// After must have no slash beyond the last one of Prefix, unless the listing is shallow. MinIO may silently end a deep
	// listing that begins inside a directory.
	After string
	// Shallow reports whatever lies beyond the next slash only as a directory.
	Shallow bool
	// Token is the Next of the page before, and is empty for the first.
	Token string
}

// Page is a part of a listing.
type Page struct {
	Objects []Object
	// Dirs end in a slash. A directory may turn out to have no keys.
	Dirs []string
	// Next is empty on the last page.
	Next string
}

// Conditions restrict a write. The zero value does not.
type Conditions struct {
	// Absent requires that the key does not exist.
	Absent bool
	// ETag, if set, must be that of the object which the write replaces.
	ETag   string
	Permit *Permit
}

// Permit is shared by all attempts to change what one notice lists. They have its time, so none can take effect once the
// notice is void.
type Permit struct {
	// Signed is when the notice was written.
	Signed time.Time
	// Life is how long after Signed the server admits the requests. Zero stands for DefaultLife, and asks the driver to
	// rely on the limit that the server gives every request.
	Life time.Duration
	// Unclear is set once an attempt has had no clear answer, and so may still take effect.
	Unclear atomic.Bool
}

// DefaultLife is how long S3 admits a request that has an ordinary signature.
const DefaultLife = 15 * time.Minute

// Multipart is an unfinished multipart upload. No listing of keys shows it.
type Multipart struct {
	Key, ID string
	// Began is zero if the server does not say.
	Began time.Time
}

// Versioning says whether a bucket keeps the old versions of its objects.
type Versioning int

// The permission to ask is optional, and some servers have no versions, so the answer may be VersioningUnknown.
const (
	VersioningUnknown Versioning = iota
	VersioningOff
	VersioningOn
)

// Traits are what a driver has seen of its server.
type Traits struct {
	// Dated is set once an answer has told the server's time. Until then Now is the local time.
	Dated bool
	// NamesVersions is set once an answer has named a version.
	NamesVersions bool
	// CompleteListings is set only if the server is positively identified as one whose deep listings omit nothing, and are
	// in the order of their keys.
	CompleteListings bool
	// Unmetered is set if the server is identified as one that does not limit the rate of requests to a prefix.
	Unmetered bool
}
