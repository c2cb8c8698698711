package objectstore

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// pageSize is the most keys that S3 lists, or deletes, in one request.
const pageSize = 1000

var (
	errIncomplete = errors.New("the bucket's listing is incomplete")
	// errEnough ends a listing early.
	errEnough = errors.New("no more entries are needed")
)

// object is an entry of a listing.
type object struct {
	// name is relative to the root.
	name     string
	size     int64
	modified time.Time
	// etag has no quotes.
	etag string
}

// page holds some of a listing's objects and directories. Keys that end in a slash, which some tools write to show a
// directory, are left out.
type page struct {
	objects []object
	dirs    []string
}

// listPages calls visit with each page of the names that begin with prefix. If shallow is set, whatever lies beyond the
// next slash is reported only as a directory. Such a directory may turn out to have no keys.
func (c *client) listPages(ctx context.Context, prefix string, shallow bool, visit func(page) error) error {
	input := &s3.ListObjectsV2Input{
		Bucket: &c.Bucket, Prefix: aws.String(c.key(prefix)), MaxKeys: aws.Int32(pageSize), EncodingType: types.EncodingTypeUrl,
	}
	if shallow {
		input.Delimiter = aws.String("/")
	}
	for {
		var p page
		var next *string
		err := c.retrying(ctx, func(ctx context.Context) error {
			out, err := c.s3.ListObjectsV2(ctx, input)
			if err != nil {
				return err
			}
			p, next, err = c.pageOf(input, out)
			return err
		})
		if err != nil {
			return c.failure("list", prefix, err)
		}
		if err := visit(p); err != nil || next == nil {
			return err
		}
		input.ContinuationToken = next
	}
}

// pageOf also returns the token of the next page, if there is one. The SDK takes an empty body for an empty listing,
// so the answer must say explicitly whether it is the last.
func (c *client) pageOf(input *s3.ListObjectsV2Input, out *s3.ListObjectsV2Output) (p page, next *string, err error) {
	if out.IsTruncated == nil {
		return p, nil, errIncomplete
	}
	if *out.IsTruncated {
		next = out.NextContinuationToken
		if token := aws.ToString(next); token == "" || token == aws.ToString(input.ContinuationToken) {
			return p, nil, errIncomplete
		}
	}
	root := len(c.key(""))
	nameOf := func(encoded *string) string {
		key := aws.ToString(encoded)
		if out.EncodingType == types.EncodingTypeUrl {
			key, _ = url.QueryUnescape(key) // After an error the key is empty, and is rejected below.
		}
		if !strings.HasPrefix(key, *input.Prefix) {
			err = errIncomplete
			return ""
		}
		return key[root:]
	}
	p.objects = make([]object, 0, len(out.Contents))
	for _, o := range out.Contents {
		if o.LastModified == nil {
			return p, nil, errIncomplete
		}
		if name := nameOf(o.Key); name != "" && !strings.HasSuffix(name, "/") {
			p.objects = append(p.objects, object{name, aws.ToInt64(o.Size), *o.LastModified, strings.Trim(aws.ToString(o.ETag), `"`)})
		}
	}
	for _, dir := range out.CommonPrefixes {
		p.dirs = append(p.dirs, strings.TrimSuffix(nameOf(dir.Prefix), "/"))
	}
	return p, next, err
}

// listAll visits every object whose name begins with prefix. It is the cheapest way to list, but some servers silently
// omit objects from it.
func (c *client) listAll(ctx context.Context, prefix string, visit func(object)) error {
	return c.listPages(ctx, prefix, false, func(p page) error {
		for _, o := range p.objects {
			visit(o)
		}
		return nil
	})
}

// listDir returns what is directly in a directory.
func (c *client) listDir(ctx context.Context, dir string) (all page, err error) {
	err = c.listPages(ctx, dir+"/", true, func(p page) error {
		all.objects, all.dirs = append(all.objects, p.objects...), append(all.dirs, p.dirs...)
		return nil
	})
	slices.Sort(all.dirs)
	all.dirs = slices.Compact(all.dirs)
	return all, err
}

// walk visits every object below dir, with one request for each directory. It omits nothing.
func (c *client) walk(ctx context.Context, dir string, visit func(object) error) error {
	return c.listPages(ctx, dir+"/", true, func(p page) error {
		for _, o := range p.objects {
			if err := visit(o); err != nil {
				return err
			}
		}
		for _, sub := range p.dirs {
			if err := c.walk(ctx, sub, visit); err != nil {
				return err
			}
		}
		return nil
	})
}

// lookup returns nil if name is an object, or a directory that holds one.
func (c *client) lookup(ctx context.Context, name string) error {
	err := c.listPages(ctx, name, true, func(p page) error {
		switch {
		case slices.ContainsFunc(p.objects, func(o object) bool { return o.name == name }):
			return errEnough
		case slices.Contains(p.dirs, name):
			return c.walk(ctx, name, func(object) error { return errEnough })
		}
		return nil
	})
	switch {
	case errors.Is(err, errEnough):
		return nil
	case err == nil:
		return fs.ErrNotExist
	}
	return err
}

// List implements store.Reader.
func (c *client) List(ctx context.Context, dir string) ([]string, error) {
	p, err := c.listDir(ctx, dir)
	if err != nil {
		return nil, err
	}
	var entries []string
	for _, name := range p.names() {
		entries = append(entries, name[len(dir)+1:])
	}
	slices.Sort(entries)
	return slices.Compact(entries), nil
}

func (p page) names() []string {
	names := slices.Clone(p.dirs)
	for _, o := range p.objects {
		names = append(names, o.name)
	}
	return names
}
