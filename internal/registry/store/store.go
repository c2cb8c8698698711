// Package store is the contract between a registry's storage and the code that collects, checks, restores and
// guards it. Packages filesystem and objectstore implement it, and package stores chooses between them.
//
// A name is a slash-separated path below the registry's root, as package layout builds it. A "directory" is
// only a common prefix of names. An error wraps fs.ErrNotExist only if the file is known not to exist.
// Refusals are api.Refused errors that tell the user what to do. Implementations are safe for concurrent use.
//
// One rule keeps images whole. A gate (the registry's proxy sidecar) claims every name that a request relies on,
// and a Sweep never removes a name that is claimed or was used after its cutoff. When a claim and a removal of
// one name overlap, either the removal is skipped, or the request waits and then finds the name gone.
package store

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/journal"
	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// ErrLocked matches the refusal of a Lock that may be due to a collector which was killed, and then passes by itself.
var ErrLocked = errors.New("another collection is running")

// Store is one registry's storage. Call either Open or OpenGate first; only Path, Lookup and ExpectScan work before that.
type Store interface {
	Reader
	// Open refuses a location that is not a registry's root, or that is only partly visible. It writes nothing.
	Open(ctx context.Context) error
	// OpenGate announces a running gate until Close. If claims cannot be recorded at the moment, it only logs
	// that, because pulls must keep working.
	OpenGate(log zerolog.Logger) (Gate, error)
	// ExpectScan says that a Scan is to follow at once. A store whose requests are slow may begin to list its blobs.
	ExpectScan(ctx context.Context)
	// Scan reads the whole store through a graph.Builder, and writes nothing. It may miss what is written
	// meanwhile, since claims protect that. Any older link that it cannot read must be reported to the Builder
	// or fail the scan: a link that is silently missed turns a live image into garbage.
	Scan(ctx context.Context, observer graph.Observer) (*graph.Graph, error)
	// ScanTags is like Scan, but finds only the repositories and their tags.
	ScanTags(ctx context.Context, observer graph.Observer) (*graph.Graph, error)
	// Survey prepares to answer many questions about blobs and links with few requests. It writes nothing.
	Survey(ctx context.Context, questions Questions, observer graph.Observer) Survey
	// Space returns the size of the store's volume, or the zero Space if the store has no fixed size.
	Space() (Space, error)
	// Requests returns how many requests the store has made so far. It is zero for a store that makes none.
	Requests() api.BucketRequests
	// Settle waits briefly if the registry may be halfway through writing the link in dir.
	Settle(dir string)
	// Lock allows writing until Close, and comes before the Scan whose garbage is removed. It refuses if another
	// collector runs, and also if no gate runs, unless the caller vouches that no client can write.
	Lock(ctx context.Context, vouched bool) (Writer, error)
	// Holder gives access to the records of holds. It needs no Lock and no gate, and works while a collector runs.
	Holder() Holder
	// Close releases every lock. It may be called twice, and even if the store was never opened.
	Close() error
}

// Reader reads single files. Reading never counts as a use.
type Reader interface {
	// Path returns the full path or URL of a name, for messages.
	Path(name string) string
	// Parallelism returns how many calls the store serves well at once.
	Parallelism() int
	// Resolve returns a repository's directory, which need not exist. Aliases of one repository share it.
	Resolve(repository string) layout.Repository
	// Lookup returns nil if there is a file or directory of this name.
	Lookup(ctx context.Context, name string) error
	// List returns the sorted entries of a directory.
	List(ctx context.Context, dir string) ([]string, error)
	// Stat describes a file. It returns layout.ErrNotRegular for anything else.
	Stat(ctx context.Context, name string) (Info, error)
	// ReadFile returns a file's content, or layout.ErrTooLarge if it has more than limit bytes.
	ReadFile(ctx context.Context, name string, limit int64) ([]byte, error)
	// Copy streams a file of any size to w. An unfinished upload may look as if it did not exist.
	Copy(ctx context.Context, w io.Writer, name string) error
}

// Space is a volume's size in bytes, and how much of it the registry's user can still write.
type Space struct {
	Capacity, Free int64
	// Reserved is what this process can write beyond Free, because it runs as root.
	Reserved int64
	NoInodes bool
}

// Fits returns the error with which writing a new file of this size would fail, or nil.
func (s Space) Fits(bytes int64) error {
	if s.Capacity > 0 && (s.NoInodes || s.Free+s.Reserved < bytes) {
		return syscall.ENOSPC
	}
	return nil
}

// Info describes a file. Modified is by the store's clock.
type Info struct {
	Size     int64
	Modified time.Time
}

// Writer changes a locked store.
type Writer interface {
	Mender
	// WriteFile atomically and durably replaces one of Drydock's own files, such as an undo journal.
	WriteFile(ctx context.Context, name string, content []byte) error
	// WriteUnsynced is WriteFile for a file that may be lost in a power failure, where that is faster.
	WriteUnsynced(ctx context.Context, name string, content []byte) error
	// Delete removes one of Drydock's own files, if it exists.
	Delete(ctx context.Context, name string) error
	// BeginSweep starts removing garbage from g, the result of the latest Scan. Anything that was used at or
	// after cutoff is spared.
	BeginSweep(g *graph.Graph, cutoff time.Time, observer graph.Observer) Sweep
	// Restore calls put while no collector can remove anything that j lists. If it returns nil, the links that
	// put wrote are durable, so the journal may be deleted. It tells the observer of any long wait.
	Restore(ctx context.Context, j *journal.Journal, observer graph.Observer, put func() error) error
	// PutLink writes the link of a layer or manifest. It is only called within Restore.
	PutLink(ctx context.Context, dir string, target layout.Digest) error
	// PutTags creates different tags in any order, with their old times if the store can set times. It never overwrites a
	// tag, even one that is being pushed. It calls done, possibly concurrently, for each tag that it has finished with: with
	// the digest that the tag had, or with "" if it created the tag. It is only called within Restore.
	PutTags(ctx context.Context, tags []Tag, done func(i int, existing layout.Digest)) error
}

// Tag is a tag to put back, and its repository.
type Tag struct {
	Repo layout.Repository
	journal.Tag
}

// Sweep removes the garbage of one collection.
type Sweep interface {
	// Remove removes one wave of nodes, none of which needs another, in any order and in batches of any size.
	// It calls done, possibly concurrently, once for each node that it tried: with nil if the node is gone, with
	// claim.ErrClaimed or claim.ErrRecent if it was spared, and otherwise with the failure. The collector then
	// keeps everything that a remaining node needs. Remove returns when every call of done has returned. An
	// error, such as the end of ctx, stops the collection.
	//
	// A tag's history goes before its current link. A manifest for which NeedsTombstone is true leaves a mark,
	// which later scans report as a graph.Hollow node.
	Remove(ctx context.Context, wave []*graph.Node, done func(i int, err error)) error
	// SetCutoff replaces the cutoff for the calls of Remove and End that follow.
	SetCutoff(cutoff time.Time)
	// End cleans up the store's own leftovers, even after an error. It removes the empty repositories from the
	// catalog unless a request is writing to them, and returns how many it removed.
	End(ctx context.Context, empty []*graph.Repository) int
}

// ReadLink returns the digest in a directory's link file.
func ReadLink(ctx context.Context, r Reader, dir string) (layout.Digest, error) {
	content, err := r.ReadFile(ctx, dir+"/"+layout.Link, layout.MaxLinkSize)
	if err != nil {
		return "", err
	}
	return layout.ParseLink(content)
}
