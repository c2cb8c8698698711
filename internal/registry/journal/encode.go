package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
)

// Encode returns the content of the journal's file. It encodes one item at a time into a buffer of about the right size,
// because json.Marshal needs three times the size of its result, and a journal may have hundreds of megabytes.
func (j *Journal) Encode() ([]byte, error) {
	e := &encoder{}
	e.Grow(j.likelySize())
	head := *j
	head.Blobs, head.Needs, head.Repositories = nil, nil, nil
	openObject(e, head)
	encodeList(e, "blobs", j.Blobs, encodeValue)
	encodeList(e, "needs", j.Needs, encodeValue)
	encodeList(e, "repositories", j.Repositories, encodeRepository)
	e.WriteString("}\n")
	return e.Bytes(), e.err
}

// likelySize is a little more than the size of a journal whose digests are all SHA-256.
func (j *Journal) likelySize() int {
	const head, blob, link, tag = 512, 74, 85, 190
	size := head + blob*(len(j.Blobs)+len(j.Needs)+len(j.Erasing))
	if j.Hold != nil {
		size += head + len(j.Hold.Reason)
	}
	for _, repo := range j.Repositories {
		size += link + len(repo.Name) + link*(len(repo.Layers)+len(repo.Manifests))
		for _, t := range repo.Tags {
			size += tag + len(t.Name) + len(t.Rule)
		}
	}
	return size
}

type encoder struct {
	bytes.Buffer
	err error
}

func encodeRepository(e *encoder, repo Repository) {
	openObject(e, Repository{Name: repo.Name})
	encodeList(e, "layers", repo.Layers, encodeValue)
	encodeList(e, "manifests", repo.Manifests, encodeValue)
	encodeList(e, "tags", repo.Tags, encodeValue)
	e.WriteByte('}')
}

func encodeValue[T any](e *encoder, value T) {
	text, err := json.Marshal(value)
	e.Write(text)
	e.err = cmp.Or(e.err, err)
}

// openObject leaves out the closing brace, so that lists can follow.
func openObject[T any](e *encoder, object T) {
	encodeValue(e, object)
	e.Truncate(max(0, e.Len()-1))
}

// encodeList adds a field to an open object, unless the list is empty.
func encodeList[T any](e *encoder, field string, list []T, encodeItem func(*encoder, T)) {
	if len(list) == 0 {
		return
	}
	e.WriteString(`,"` + field + `":[`)
	for i, item := range list {
		if i > 0 {
			e.WriteByte(',')
		}
		encodeItem(e, item)
	}
	e.WriteByte(']')
}
