package s3

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

func (d *Driver) Get(ctx context.Context, key string, limit int64) (content []byte, o driver.Object, err error) {
	err = d.retrying(ctx, func(ctx context.Context) error {
		body, found, err := d.open(ctx, key)
		if err != nil {
			return err
		}
		defer body.Close()
		o = found
		if o.Size > limit {
			return nil
		}
		if content, err = readBody(body, o.Size, limit); err != nil {
			return fmt.Errorf("%w: %w", errCutOff, err)
		}
		o.Size = int64(len(content))
		return nil
	})
	if err != nil || o.Size > limit {
		return nil, o, readFailure(err)
	}
	return content, o, nil
}

// readBody reads at most one byte beyond the limit. The size is zero if the answer did not give it.
func readBody(body io.Reader, size, limit int64) ([]byte, error) {
	const mostOnTrust = 4 << 20
	if size == 0 || size > mostOnTrust {
		return io.ReadAll(io.LimitReader(body, max(limit, limit+1)))
	}
	content := make([]byte, size)
	_, err := io.ReadFull(body, content)
	return content, err
}

func (d *Driver) Copy(ctx context.Context, w io.Writer, key string) error {
	body, _, err := d.open(ctx, key)
	if err == nil {
		defer body.Close()
		_, err = io.Copy(w, body)
	}
	return readFailure(err)
}

// open begins to read an object.
func (d *Driver) open(ctx context.Context, key string) (io.ReadCloser, driver.Object, error) {
	request := d.directGet(ctx, key)
	if request == nil {
		return d.openBySDK(ctx, key)
	}
	response, err := d.options.HTTPClient.Do(request)
	if err == nil && response.StatusCode == http.StatusOK {
		if modified, err := http.ParseTime(response.Header.Get("Last-Modified")); err == nil {
			size, etag := max(response.ContentLength, 0), unquote(response.Header.Get("Etag"))
			return response.Body, driver.Object{Key: key, Size: size, Modified: modified, ETag: etag}, nil
		}
	}
	first := &firstAttempt{response: response, err: err}
	defer first.discard()
	return d.openBySDK(ctx, key, first.install)
}

func (d *Driver) openBySDK(ctx context.Context, key string, options ...func(*s3.Options)) (io.ReadCloser, driver.Object, error) {
	out, err := d.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: &d.root.Bucket, Key: aws.String(key)}, options...)
	if err != nil {
		return nil, driver.Object{}, err
	}
	return out.Body, driver.Object{
		Key: key, Size: aws.ToInt64(out.ContentLength), Modified: aws.ToTime(out.LastModified), ETag: unquote(aws.ToString(out.ETag)),
	}, nil
}
