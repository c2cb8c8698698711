package objectstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/sleep"
)

var errCutOff = errors.New("the bucket's answer was cut off")

// retrying makes a call within the client's time limit. The SDK repeats a request that fails, and this repeats one whose
// answer began well but turned out to be incomplete.
func (c *client) retrying(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.call)
	defer cancel()
	for attempt := 1; ; attempt++ {
		err := call(ctx)
		_, garbled := errors.AsType[*smithy.DeserializationError](err)
		incomplete := garbled || errors.Is(err, errIncomplete) || errors.Is(err, errCutOff)
		if !incomplete || attempt == 3 || sleep.For(ctx, backoff(attempt)) != nil {
			return err
		}
	}
}

// Resolve implements store.Reader. A bucket has no aliases.
func (*client) Resolve(repository string) layout.Repository { return layout.Named(repository) }

// Stat implements store.Reader.
func (c *client) Stat(ctx context.Context, name string) (store.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, c.call)
	defer cancel()
	out, err := c.s3.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &c.Bucket, Key: aws.String(c.key(name))})
	if err != nil {
		return store.Info{}, c.failure("read", name, err)
	}
	return store.Info{Size: aws.ToInt64(out.ContentLength), Modified: aws.ToTime(out.LastModified)}, nil
}

// ReadFile implements store.Reader.
func (c *client) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	content, _, err := c.get(ctx, name, limit)
	return content, err
}

// get returns an object's content and its description. The description is set even if the object is too large.
func (c *client) get(ctx context.Context, name string, limit int64) (content []byte, o object, err error) {
	err = c.retrying(ctx, func(ctx context.Context) error {
		out, err := c.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: &c.Bucket, Key: aws.String(c.key(name))})
		if err != nil {
			return err
		}
		defer out.Body.Close()
		o = object{name, aws.ToInt64(out.ContentLength), aws.ToTime(out.LastModified), strings.Trim(aws.ToString(out.ETag), `"`)}
		if o.size > limit {
			return nil
		}
		if content, err = io.ReadAll(io.LimitReader(out.Body, max(limit, limit+1))); err != nil {
			return fmt.Errorf("%w: %w", errCutOff, err)
		}
		o.size = int64(len(content))
		return nil
	})
	switch {
	case err != nil:
		return nil, o, c.failure("read", name, err)
	case o.size > limit:
		return nil, o, fmt.Errorf("%w: it has %d bytes, and the limit is %d", layout.ErrTooLarge, o.size, limit)
	}
	return content, o, nil
}

// Copy implements store.Reader. It has no time limit, because a layer may be very large.
func (c *client) Copy(ctx context.Context, w io.Writer, name string) error {
	out, err := c.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: &c.Bucket, Key: aws.String(c.key(name))})
	if err == nil {
		defer out.Body.Close()
		_, err = io.Copy(w, out.Body)
	}
	return c.failure("read", name, err)
}

// withMD5 adds the Content-MD5 header. Older servers require it to delete, and a bucket with Object Lock to write.
var withMD5 = s3.WithAPIOptions(smithyhttp.AddContentChecksumMiddleware)

// WriteFile implements store.Writer and store.Gate.
func (c *client) WriteFile(ctx context.Context, name string, content []byte) error {
	return c.put(ctx, name, content, &s3.PutObjectInput{})
}

// put writes an object under the conditions that input holds.
//
// A bucket's policy may demand the encryption and the ownership that the registry asks for, so those are copied. An ACL
// that makes the registry's objects public is not. Nor is its storage class, because the cheaper classes charge small
// and short-lived objects for a minimum size and time.
func (c *client) put(ctx context.Context, name string, content []byte, input *s3.PutObjectInput, options ...func(*s3.Options)) error {
	ctx, cancel := context.WithTimeout(ctx, c.call)
	defer cancel()
	input.Bucket, input.Key, input.Body = &c.Bucket, aws.String(c.key(name)), bytes.NewReader(content)
	if strings.HasPrefix(c.ACL, "bucket-owner-") {
		input.ACL = types.ObjectCannedACL(c.ACL)
	}
	if c.Encrypt && c.KeyID != "" {
		input.ServerSideEncryption, input.SSEKMSKeyId = types.ServerSideEncryptionAwsKms, &c.KeyID
	} else if c.Encrypt {
		input.ServerSideEncryption = types.ServerSideEncryptionAes256
	}
	_, err := c.s3.PutObject(ctx, input, append(options, withMD5)...)
	return c.failure("write", name, err)
}

// WriteUnsynced implements store.Writer. A bucket has no faster way to write.
func (c *client) WriteUnsynced(ctx context.Context, name string, content []byte) error {
	return c.WriteFile(ctx, name, content)
}

// Delete implements store.Writer.
func (c *client) Delete(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, c.call)
	defer cancel()
	_, err := c.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &c.Bucket, Key: aws.String(c.key(name))})
	if codeOf(err) == "NoSuchKey" { // AWS answers 204 instead.
		return nil
	}
	return c.failure("delete", name, err)
}
