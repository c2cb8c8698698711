package s3

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// unquote returns an ETag without its quotes. A missing one becomes a text that no condition matches.
func unquote(etag string) string { return cmp.Or(strings.Trim(etag, `"`), "unknown") }

func (d *Driver) Stat(ctx context.Context, key string) (driver.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, d.patience.Call)
	defer cancel()
	out, err := d.s3.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &d.root.Bucket, Key: &key})
	if err != nil {
		return driver.Object{}, readFailure(err)
	}
	return driver.Object{
		Key: key, Size: aws.ToInt64(out.ContentLength), Modified: aws.ToTime(out.LastModified), ETag: unquote(aws.ToString(out.ETag)),
	}, nil
}

// withMD5 adds the Content-MD5 header. Older servers require it to delete, and a bucket with Object Lock to write.
var withMD5 = s3.WithAPIOptions(smithyhttp.AddContentChecksumMiddleware)

// Put copies the encryption and the ownership that the registry asks for, because a bucket's policy may demand them. It
// does not copy an ACL that makes the registry's objects public. Nor does it copy the storage class, because the cheaper
// classes charge small and short-lived objects for a minimum size and time.
func (d *Driver) Put(ctx context.Context, key string, content []byte, conditions driver.Conditions) error {
	ctx, cancel := context.WithTimeout(ctx, d.patience.Call)
	defer cancel()
	input := &s3.PutObjectInput{Bucket: &d.root.Bucket, Key: &key, Body: bytes.NewReader(content)}
	if conditions.Absent {
		input.IfNoneMatch = aws.String("*")
	}
	if conditions.ETag != "" {
		input.IfMatch = aws.String(`"` + conditions.ETag + `"`)
	}
	if strings.HasPrefix(d.root.ACL, "bucket-owner-") {
		input.ACL = types.ObjectCannedACL(d.root.ACL)
	}
	if d.root.Encrypt && d.root.KeyID != "" {
		input.ServerSideEncryption, input.SSEKMSKeyId = types.ServerSideEncryptionAwsKms, &d.root.KeyID
	} else if d.root.Encrypt {
		input.ServerSideEncryption = types.ServerSideEncryptionAes256
	}
	options := []func(*s3.Options){withMD5}
	if conditions.Permit != nil {
		options = append(options, under(conditions.Permit))
	}
	_, err := d.s3.PutObject(ctx, input, options...)
	return failure(err)
}
