//go:build e2e

package bed

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

// remote returns client options that disable retries, so that every failed request is visible to the test.
func (r *Registry) remote() []remote.Option {
	return []remote.Option{
		remote.WithContext(r.b.Ctx), remote.WithTransport(r.Transport), remote.WithAuth(r.Auth),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}), remote.WithRetryPredicate(func(error) bool { return false }), remote.WithRetryStatusCodes(),
	}
}

// Push pushes a random image as REPOSITORY:TAG, and remembers it once the registry has acknowledged it.
func (r *Registry) Push(tag string) error {
	image, err := random.Image(16<<10, 2)
	if err != nil {
		return err
	}
	return r.PushImage(tag, image)
}

// PushImage is like Push, but pushes the given image.
func (r *Registry) PushImage(tag string, image v1.Image) error {
	ref, err := name.NewTag(r.Address + "/" + tag)
	if err != nil {
		return err
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	if err := remote.Write(ref, image, r.remote()...); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pushed[tag] = digest
	return nil
}

// Garbage pushes a tag twice and backdates the registry's files. It returns the digest of the overwritten image, which
// a collection may then remove.
func (r *Registry) Garbage(tag string) v1.Hash {
	r.b.T.Helper()
	require.NoError(r.b.T, r.Push(tag))
	first := r.Digest(tag)
	require.NoError(r.b.T, r.Push(tag))
	r.Age()
	return first
}

// Digest returns the digest of the image that was last pushed under the tag.
func (r *Registry) Digest(tag string) v1.Hash {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pushed[tag]
}

// Forget excludes a tag from PullAll. Call it for a tag that the test expects to be removed.
func (r *Registry) Forget(tag string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pushed, tag)
}

// Stores reports whether the data of a blob or manifest is on disk. Unlike a pull, it does not count as a use that
// would protect the data from collection.
func (r *Registry) Stores(digest v1.Hash) bool {
	_, err := os.Stat(filepath.Join(r.Dir, storetest.BlobDir(digest.String())))
	return err == nil
}

// Pull fetches all of REPOSITORY:TAG or REPOSITORY@DIGEST, and checks every digest.
func (r *Registry) Pull(reference string, want v1.Hash) error {
	ref, err := name.ParseReference(r.Address + "/" + reference)
	if err != nil {
		return err
	}
	image, err := remote.Image(ref, r.remote()...)
	if err != nil {
		return err
	}
	if got, err := image.Digest(); err != nil || got != want {
		return fmt.Errorf("%s is %s, and %s was pushed", reference, got, want)
	}
	return validate.Image(image)
}

// PullAll requires that every tag pulls as it was last pushed.
func (r *Registry) PullAll(t testing.TB) {
	t.Helper()
	r.mu.Lock()
	pushed := maps.Clone(r.pushed)
	r.mu.Unlock()
	require.NotEmpty(t, pushed)
	for tag, digest := range pushed {
		require.NoError(t, r.Pull(tag, digest), tag)
	}
}
