package s3

import (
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
		var skimmed skimmer
		out, err := d.s3.ListObjectsV2(ctx, input, skimmed.install)
		if err != nil {
			return err
		}
		page, err = pageOf(query, out, skimmed.objects)
		return err
	})
	return page, failure(err)
}

// pageOf requires that the answer says explicitly whether it is the last, because the SDK takes an empty body for an empty
// listing.
func pageOf(query driver.Query, out *s3.ListObjectsV2Output, skimmed []driver.Object) (p driver.Page, err error) {
	if out.IsTruncated == nil {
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
	p.Objects = skimmed
	for _, o := range out.Contents {
		if o.LastModified == nil {
			return p, errIncomplete
		}
		p.Objects = append(p.Objects, driver.Object{
			Key: aws.ToString(o.Key), Size: aws.ToInt64(o.Size), Modified: *o.LastModified, ETag: aws.ToString(o.ETag),
		})
	}
	for i := range p.Objects {
		o := &p.Objects[i]
		o.Key, o.ETag = keyOf(o.Key), unquote(o.ETag)
	}
	for _, dir := range out.CommonPrefixes {
		p.Dirs = append(p.Dirs, keyOf(aws.ToString(dir.Prefix)))
	}
	return p, err
}
