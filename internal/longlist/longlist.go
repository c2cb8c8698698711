// Package longlist encodes the list that an operation keeps beside its result, such as the tags of a plan.
//
// A list is a sequence of rows, which pass unchanged from the executor's log to the ledger. Each row of a short list is
// one item, as JSON. Each row of a long list is a page: a JSON string that holds a version and up to api.MaxPageSize
// items, compressed. The ledger unpacks a page when it is read, so the ListItems workflow, its clients and the input of
// the next executor see only items.
package longlist

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/api"
)

// MaxItems is the length of the longest list. A worker holds a list's rows in memory, and an executor's input has room
// for a plan of this length.
const MaxItems = 2_000_000

const (
	// maxPageBytes keeps a page within a line of an executor's log, and within a Temporal payload once it is unpacked.
	maxPageBytes = 512 << 10
	// pagePrefix begins a page of format 1, which goes on with the base64 of the gzip of its items, one on each line.
	pagePrefix = `"drydock.page.v1:`
)

// List is an encoded list. The zero value is the empty one.
type List struct {
	Rows []json.RawMessage
	// Cut is set if there were more than MaxItems items. The rest are left out.
	Cut bool
	// Err is set if an item could not be encoded.
	Err error
}

// Of encodes items, and holds no more than a page of them uncompressed.
func Of[Item any](items iter.Seq[Item]) (list List) {
	var page packer
	count := 0
	for item := range items {
		if count == MaxItems {
			list.Cut = true
			break
		}
		count++
		text, err := json.Marshal(item)
		if err != nil {
			return List{Err: fmt.Errorf("encoding item %d of the list: %w", count, err)}
		}
		if page.full() {
			list.Rows = append(list.Rows, page.pack())
		}
		page.add(text)
	}
	if list.Rows == nil {
		list.Rows = page.items
	} else {
		list.Rows = append(list.Rows, page.pack())
	}
	return list
}

// CheckWhole refuses a plan or a scan that was cut, because whoever carried it out would remove too little. The remedy
// says how to make it shorter.
func (l List) CheckWhole(remedy string) error {
	if !l.Cut {
		return nil
	}
	return api.Refused("nothing was changed: the list has more than %s entries, which is the most that a worker stores; %s",
		humanize.Comma(MaxItems), remedy)
}

// packer gathers the items of one page after another.
type packer struct {
	items []json.RawMessage
	bytes int
	zip   *gzip.Writer
}

func (p *packer) add(item json.RawMessage) {
	p.items = append(p.items, item)
	p.bytes += len(item)
}

func (p *packer) full() bool { return len(p.items) == api.MaxPageSize || p.bytes >= maxPageBytes }

// pack returns the page, and begins the next one.
func (p *packer) pack() json.RawMessage {
	var packed bytes.Buffer
	if p.zip == nil {
		p.zip = gzip.NewWriter(nil)
	}
	p.zip.Reset(&packed)
	// Writing to memory cannot fail.
	for _, item := range p.items {
		_, _ = p.zip.Write(append(item, '\n'))
	}
	_ = p.zip.Close()
	p.items, p.bytes = p.items[:0], 0
	return append(base64.StdEncoding.AppendEncode([]byte(pagePrefix), packed.Bytes()), '"')
}

// IsPage reports whether a row is a page, and not an item.
func IsPage(row []byte) bool { return bytes.HasPrefix(row, []byte(pagePrefix)) }

// Unpack returns the items of a page.
func Unpack[Item any](page []byte) ([]Item, error) {
	encoded := bytes.TrimSuffix(bytes.TrimPrefix(page, []byte(pagePrefix)), []byte(`"`))
	unzip, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	if err != nil {
		return nil, fmt.Errorf("unpacking a page: %w", err)
	}
	var items []Item
	for decoder := json.NewDecoder(unzip); ; {
		var item Item
		if err := decoder.Decode(&item); errors.Is(err, io.EOF) {
			return items, nil
		} else if err != nil {
			return nil, fmt.Errorf("unpacking a page: %w", err)
		}
		items = append(items, item)
	}
}
