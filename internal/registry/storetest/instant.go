package storetest

import (
	"io/fs"
	"time"
)

// Instant returns a Backend that makes no requests, and so works however far the bucket's clock has been advanced. The
// bucket must be in Memory.
func (b *Bucket) Instant() Backend { return bucketBackend{direct{instant{b}}, b} }

type instant struct{ *Bucket }

func (b instant) put(name string, content []byte) error {
	b.Memory.change(func() { b.Memory.store(b.Key(name), string(content), b.Memory.now().Truncate(time.Second)) })
	return nil
}

func (b instant) get(name string) (content []byte, err error) {
	b.Memory.change(func() {
		o, exists := b.Memory.objects[b.Key(name)]
		if content = []byte(o.content); !exists {
			err = &fs.PathError{Op: "get", Path: name, Err: fs.ErrNotExist}
		}
	})
	return content, err
}
