// Package image builds Drydock's container image without a container engine, and pushes it. It is not meant for other programs.
package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Contents are what the image holds. They match the Dockerfile's.
type Contents struct {
	// Path is where the program is in the image.
	Path string
	// Programs has the static Linux program of each architecture, such as amd64.
	Programs map[string][]byte
	// Certificates are the certificate authorities that the program trusts, as PEM.
	Certificates []byte
}

// Image is an image that was built for a destination, but need not be there yet.
type Image struct {
	to Destination
	// tags has the one that pods name first.
	tags   []string
	index  v1.ImageIndex
	digest v1.Hash
}

// Build makes an image from scratch. It holds no time, so the same contents give the same digest, and installing them again
// restarts nothing.
func Build(to Destination, contents Contents) (*Image, error) {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, architecture := range slices.Sorted(maps.Keys(contents.Programs)) {
		image, err := contents.image(architecture)
		if err != nil {
			return nil, fmt.Errorf("building the image for %s: %w", architecture, err)
		}
		platform := &v1.Platform{OS: "linux", Architecture: architecture}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	digest, err := index.Digest()
	if err != nil {
		return nil, fmt.Errorf("building the image: %w", err)
	}
	// Each build keeps a tag of its own, so that a registry's cleanup of untagged images spares one that a gate still runs.
	own := digest.Hex[:12]
	return &Image{to: to, tags: slices.Compact([]string{cmp.Or(to.tag, own), own}), index: index, digest: digest}, nil
}

// Tag returns the name under which the image is pushed. If the user chose that tag, the image also gets one of its own.
func (i *Image) Tag() string { return i.to.repository + ":" + i.tags[0] }

// String returns the reference for pods. It has the digest, so a node never runs an older image of the same tag.
func (i *Image) String() string { return i.Tag() + "@" + i.digest.String() }

func (c Contents) image(architecture string) (v1.Image, error) {
	certificates, err := layer("/etc/ssl/certs/ca-certificates.crt", 0o644, c.Certificates)
	if err != nil {
		return nil, err
	}
	program, err := layer(c.Path, 0o755, c.Programs[architecture])
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{c.Path}, Env: []string{"PATH=" + path.Dir(c.Path)}, User: "65532:65532"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, certificates, program)
}

// layer returns a layer with one file, and the directories above it.
func layer(file string, mode int64, content []byte) (v1.Layer, error) {
	file = strings.TrimPrefix(file, "/")
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for i, letter := range file {
		if letter != '/' {
			continue
		}
		if err := writer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: file[:i+1], Mode: 0o755}); err != nil {
			return nil, err
		}
	}
	if err := writer.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: file, Mode: mode, Size: int64(len(content))}); err != nil {
		return nil, err
	}
	if _, err := writer.Write(content); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}
