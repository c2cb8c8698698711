package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/api"
)

// Threshold is the most that a collection may remove without approval. It must stay within each figure that is set.
type Threshold struct {
	// Tags is the most tags. Untagged images count as tags.
	Tags *int64 `json:"tags,omitempty"`
	// Bytes is the most that is removed or set aside, as a size such as 20GiB. It is counted as for limits.maxBytes.
	Bytes api.CacheSpace `json:"bytes,omitempty"`
}

// Passed says how an amount passes the threshold, or returns "" if it does not. Its Tags must include the untagged images.
func (t Threshold) Passed(a Amount) string {
	switch {
	case t.Tags != nil && a.Tags > *t.Tags:
		return fmt.Sprintf("its tags and untagged images come to %d, and approval.above exempts %d", a.Tags, *t.Tags)
	case passesSize(a.Bytes, t.Bytes):
		return fmt.Sprintf("it removes %s, and approval.above exempts %s", humanize.IBytes(uint64(a.Bytes)), t.Bytes)
	}
	return ""
}

func (t *Threshold) validate(kind string) error {
	switch {
	case t == nil:
	case kind != "registry":
		return fmt.Errorf("approval.above exempts only a registry's collections, and has no meaning for %s; remove it", kind)
	case *t == Threshold{}:
		return errors.New("approval.above is empty; write it like {tags: 500}, or leave it out")
	case t.Tags != nil && *t.Tags < 0:
		return errors.New("approval.above.tags cannot be negative")
	default:
		return validateSize("approval.above.bytes", t.Bytes)
	}
	return nil
}

// passesSize reports whether there is a most, and bytes are more. A size that cannot be read allows nothing.
func passesSize(bytes int64, most api.CacheSpace) bool {
	allowed, err := most.Of(0)
	return most != "" && (err != nil || bytes > allowed)
}

func validateSize(setting string, size api.CacheSpace) error {
	_, err := size.Of(0)
	if err != nil || strings.HasSuffix(string(size), "%") {
		return fmt.Errorf("%s: %q is not a size; write it like 50GiB or 500MB", setting, size)
	}
	return nil
}
