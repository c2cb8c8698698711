package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/drydock-ops/drydock/api"
)

// Destination is where an image is pushed. The repository is spelt as the user wrote it, and the tag may be empty.
type Destination struct {
	repository, tag string
	parsed          name.Repository
}

// ParseDestination reads REPOSITORY or REPOSITORY:TAG.
func ParseDestination(text string) (Destination, error) {
	const form = "name the repository that Drydock's image is pushed to, such as ghcr.io/me/drydock"
	if strings.Contains(text, "@") || strings.Contains(text, "://") {
		return Destination{}, api.BadInput("--image takes no digest, login or scheme; %s", form)
	}
	tag, err := name.NewTag(text, name.WithDefaultTag(""))
	if err != nil {
		return Destination{}, api.BadInput("--image %q: %v; %s", text, err, form)
	}
	return Destination{repository: Repository(text), tag: tag.TagStr(), parsed: tag.Context()}, nil
}

// Repository returns an image's reference without its tag and its digest.
func Repository(reference string) string {
	reference, _, _ = strings.Cut(reference, "@")
	if colon := strings.LastIndex(reference, ":"); colon > strings.LastIndex(reference, "/") {
		return reference[:colon]
	}
	return reference
}

// Architectures returns the Linux architectures of an image with an index. It returns none if the image cannot be read.
func Architectures(ctx context.Context, reference string) (architectures []string) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return nil
	}
	index, err := remote.Index(parsed, login(ctx)...)
	if err != nil {
		return nil
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil
	}
	for _, child := range manifest.Manifests {
		if child.Platform != nil && child.Platform.OS == "linux" {
			architectures = append(architectures, child.Platform.Architecture)
		}
	}
	return architectures
}

// Pushed reports whether the tags are known to name this image already.
func (i *Image) Pushed(ctx context.Context) bool {
	for _, tag := range i.tags {
		if found, err := remote.Head(i.to.parsed.Tag(tag), login(ctx)...); err != nil || found.Digest != i.digest {
			return false
		}
	}
	return true
}

// Push pushes the image with the caller's login, which it finds as Docker and Podman do.
func (i *Image) Push(ctx context.Context) error {
	for _, tag := range slices.Backward(i.tags) {
		err := remote.WriteIndex(i.to.parsed.Tag(tag), i.index, login(ctx)...)
		answer, answered := errors.AsType[*transport.Error](err)
		if answered && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden) {
			return api.Refused("%s refuses your push of %s: %v; log in with docker, podman or crane, as in \"docker login %[1]s\", "+
				"or name another repository with --image", i.to.parsed.RegistryStr(), i.Tag(), err)
		} else if err != nil {
			return fmt.Errorf("pushing %s: %w", i.Tag(), err)
		}
	}
	return nil
}

func login(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithUserAgent("drydock")}
}
