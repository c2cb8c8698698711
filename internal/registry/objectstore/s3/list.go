package s3

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

var errIncomplete = errors.New("the bucket's listing is incomplete")

func (d *Driver) List(ctx context.Context, query driver.Query) (page driver.Page, err error) {
	input := &s3.ListObjectsV2Input{
		Bucket: &d.root.Bucket, Prefix: &query.Prefix, MaxKeys: aws.Int32(driver.PageSize), EncodingType: types.EncodingTypeUrl,
	}
	if query.Shallow {
		input.Delimiter = aws.String("/")
	}
	if query.Token != "" {
		input.ContinuationToken = &query.Token
	} else if query.After != "" {
		input.StartAfter = &query.After
	}
	err = d.retrying(ctx, func(ctx context.Context) error {
		var contents contentsReader
		out, err := d.s3.ListObjectsV2(ctx, input, contents.install)
		if err = cmp.Or(err, contents.err); err != nil {
			return err
		}
		page, err = pageOf(query, out, contents.objects)
		return err
	})
	return page, failure(err)
}

// pageOf requires that the answer says explicitly whether it is the last, because the SDK takes an empty body for an empty
// listing. If the SDK has found objects, then contentsReader has overlooked them.
func pageOf(query driver.Query, out *s3.ListObjectsV2Output, objects []driver.Object) (p driver.Page, err error) {
	if out.IsTruncated == nil || len(out.Contents) > 0 {
		return p, errIncomplete
	}
	if *out.IsTruncated {
		p.Next = aws.ToString(out.NextContinuationToken)
		if p.Next == "" || p.Next == query.Token {
			return p, errIncomplete
		}
	}
	keyOf := func(key string) string {
		if out.EncodingType == types.EncodingTypeUrl && (strings.Contains(key, "%") || strings.Contains(key, "+")) {
			key, _ = url.QueryUnescape(key) // After an error the key is empty, and is rejected below.
		}
		if !strings.HasPrefix(key, query.Prefix) {
			err = errIncomplete
		}
		return key
	}
	p.Objects = objects
	for i := range objects {
		objects[i].Key = keyOf(objects[i].Key)
	}
	for _, dir := range out.CommonPrefixes {
		p.Dirs = append(p.Dirs, keyOf(aws.ToString(dir.Prefix)))
	}
	return p, err
}
