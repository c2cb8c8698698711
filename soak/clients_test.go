//go:build e2e

package soak

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func (p *pusher) reference(at place, image st.Content) string {
	if at.tag == "" {
		return p.address + "/" + at.repo + "@" + image.Digest
	}
	return p.address + "/" + at.repo + ":" + at.tag
}

// pushWithCrane never retries, so that no failure is hidden.
func (p *pusher) pushWithCrane(at place, image st.Content) error {
	for _, child := range image.Children {
		if err := p.pushWithCrane(place{repo: at.repo}, child); err != nil {
			return err
		}
	}
	ref, err := name.ParseReference(p.reference(at, image), name.Insecure)
	if err != nil {
		return err
	}
	options := []remote.Option{remote.WithRetryBackoff(remote.Backoff{Steps: 1}), remote.WithRetryStatusCodes()}
	if image.Children != nil {
		return remote.Put(ref, craneImage{image}, options...)
	}
	whole, err := partial.CompressedToImage(craneImage{image})
	if err != nil {
		return err
	}
	return remote.Write(ref, whole, options...)
}

type craneImage struct{ content st.Content }

func (c craneImage) RawManifest() ([]byte, error)   { return c.content.Body, nil }
func (c craneImage) RawConfigFile() ([]byte, error) { return c.content.Blobs[0].Body, nil }
func (c craneImage) MediaType() (types.MediaType, error) {
	return types.MediaType(c.content.MediaType), nil
}

func (c craneImage) LayerByDigest(hash v1.Hash) (partial.CompressedLayer, error) {
	blob := c.content.Blobs[slices.IndexFunc(c.content.Blobs, func(b st.Content) bool { return b.Digest == hash.String() })]
	return static.NewLayer(blob.Body, types.MediaType(blob.MediaType)), nil
}

func (p *pusher) pushWithSkopeo(at place, image st.Content) error {
	dir := filepath.Join(p.scratch, "image")
	files := map[string][]byte{"version": []byte("Directory Transport Version: 1.1\n"), "manifest.json": image.Body}
	for _, part := range image.All()[1:] {
		file := strings.TrimPrefix(part.Digest, "sha256:")
		if part.Blobs != nil {
			file += ".manifest.json"
		}
		files[file] = part.Body
	}
	err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700))
	for file, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), content, 0o600))
	}
	if err != nil {
		return err
	}
	output, err := exec.CommandContext(p.t.Context(), "skopeo", "copy", "--insecure-policy", "--quiet", "--all", //nolint:gosec // the test's own names
		"--preserve-digests", "--dest-tls-verify=false", "--dest-no-creds", "dir:"+dir, "docker://"+p.reference(at, image)).CombinedOutput()
	if err != nil {
		return fmt.Errorf("skopeo: %w: %s", err, output)
	}
	return nil
}
