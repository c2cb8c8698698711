package store

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

const (
	// WritePatience is how long a write waits before it is refused. containerd gives up at 30 s.
	WritePatience = 25 * time.Second
	// PullPatience is how long a pull waits before it is served without a claim.
	PullPatience = 2 * time.Second
)

var (
	// ErrUnclaimed means that a request lost its protection while it was being forwarded. The gate answers 503.
	ErrUnclaimed = errors.New("the request could not be protected from garbage collection")
	// ErrUnknownBlob means that a Required link is missing, so its blob cannot be claimed. The gate answers 400.
	ErrUnknownBlob = errors.New("the manifest refers to a blob that the repository does not have")
)

// Gate is the store as the registry's proxy sidecar uses it.
type Gate interface {
	Reader
	// WriteFile atomically and durably replaces one of Drydock's own files.
	WriteFile(ctx context.Context, name string, content []byte) error
	// LocalSize returns a blob's size, or 0 if finding out would delay a pull.
	LocalSize(d layout.Digest) int64
	// Begin returns an empty claim for one request.
	Begin() Claim
	// Close withdraws the announcement that a gate is running.
	Close() error
}

// Claim keeps collectors from removing what one request relies on, until Release.
type Claim interface {
	// Add claims everything in use, whether it exists or not, and waits for removals of it that are under way.
	// If it fails, the gate refuses a write but still forwards a read. It may be called again while the request's
	// body is being forwarded.
	Add(ctx context.Context, use Use) error
	// Guard wraps the transport that forwards the request. A store whose claims are slow to record can let Add
	// return early for a read, and here hold back the answer or ask again. A store whose claims expire renews
	// them here, and returns ErrUnclaimed for a write that outlived one.
	Guard(transport http.RoundTripper) http.RoundTripper
	// Confirm says that the registry accepted the request. Only then does a read, or any request for a tag,
	// count as a use. Other writes count from Add on, because the registry may finish them after the gate died.
	Confirm()
	// Retract says that the request was rejected, so that Release records no further use.
	Retract()
	// Waited returns how long collectors have delayed the request.
	Waited() time.Duration
	// Release records the end of the use, which later scans report in Node.Used, and gives up the claim.
	Release() error
}

// Use lists what a request relies on. It names only what the request itself names, because a collector that
// spares a node also spares everything that the node needs.
type Use struct {
	// Writes is set if the request changes the store.
	Writes bool
	// Name is the repository's name in the request, and Repo is its resolved directory.
	Name string
	Repo layout.Repository
	// Tag, if set, is claimed together with the manifest that it points at now. Other clients may still be
	// pulling that manifest when a write moves the tag.
	Tag string
	// Manifest is the digest by which a read asks for a manifest, or empty. Confirm sets that manifest's stamp.Pulled. For
	// a write to Tag, it sets stamp.Untagged of the manifest that had the tag.
	Manifest layout.Digest
	// Upload is the ID of an unfinished upload, or empty.
	Upload string
	Links  []Link
}

// Link is a repository's link to a layer or manifest. Claiming it also claims its blob. The registry stores
// content under its SHA-256, so for a digest of another algorithm the link's target must be claimed too.
type Link struct {
	// Dir is the Layer or Revision method of the repository.
	Dir    func(layout.Digest) string
	Digest layout.Digest
	// Required is set if the request is a manifest that is broken unless the repository has some link to Digest.
	Required bool
}
