package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// client pushes through the gate, and remembers the digest that each tag should have.
type client struct {
	address string
	mu      sync.Mutex
	pushed  map[name.Tag]v1.Hash
}

func newClient(address string) *client {
	return &client{address: address, pushed: map[name.Tag]v1.Hash{}}
}

// withoutRetries makes every request that fails end the demo.
func withoutRetries(ctx context.Context) []remote.Option {
	return []remote.Option{
		remote.WithContext(ctx), remote.WithRetryBackoff(remote.Backoff{Steps: 1}), remote.WithRetryStatusCodes(),
		remote.WithRetryPredicate(func(error) bool { return false }),
	}
}

// push pushes an image of random bytes as REPOSITORY:TAG.
func (c *client) push(ctx context.Context, as string, size int64) error {
	tag, err := name.NewTag(c.address + "/" + as)
	if err != nil {
		return err
	}
	image, err := random.Image(size, 1)
	if err != nil {
		return err
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	if err := remote.Write(tag, image, withoutRetries(ctx)...); err != nil {
		return fmt.Errorf("pushing %s: %w", as, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pushed[tag] = digest
	return nil
}

// pullAll reads every byte of every tag, and returns the number of tags.
func (c *client) pullAll(ctx context.Context) (int, error) {
	for tag, pushed := range c.pushed {
		if err := pull(ctx, tag, pushed); err != nil {
			return 0, fmt.Errorf("pulling %s: %w", tag, err)
		}
	}
	return len(c.pushed), nil
}

func pull(ctx context.Context, tag name.Tag, pushed v1.Hash) error {
	image, err := remote.Image(tag, withoutRetries(ctx)...)
	if err != nil {
		return err
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	if digest != pushed {
		return fmt.Errorf("its digest is %s, but %s was pushed", digest, pushed)
	}
	return validate.Image(image)
}
