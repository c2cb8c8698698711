package storetest

import "github.com/stretchr/testify/assert"

// Content returns the bytes of an object. It may be called from any goroutine.
func (b *Bucket) Content(name string) []byte {
	b.T.Helper()
	content, err := b.get(name)
	assert.NoError(b.T, err)
	return content
}
