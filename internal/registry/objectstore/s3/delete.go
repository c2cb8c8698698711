package s3

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/sleep"
)

var errUnconfirmed = errors.New("the bucket did not say whether it deleted the object")

func (d *Driver) Delete(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, d.patience.Call)
	defer cancel()
	_, err := d.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &d.root.Bucket, Key: &key})
	if codeOf(err) == "NoSuchKey" { // AWS answers 204 instead.
		return nil
	}
	return failure(err)
}

// DeleteAll asks again for the keys that the bucket was too busy to delete.
func (d *Driver) DeleteAll(ctx context.Context, p *driver.Permit, keys []string) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, d.patience.Call)
	defer cancel()
	failures := map[string]error{}
	for attempt := 1; ; attempt++ {
		results, err := d.deleteOnce(ctx, p, keys)
		var again []string
		for _, key := range keys {
			result, answered := results[key]
			code := codeOf(result)
			switch {
			case err != nil:
				result = err
			case !answered, code == "InternalError", code == "ServiceUnavailable":
				p.Unclear.Store(true)
				again = append(again, key)
				if !answered {
					result = errUnconfirmed
				}
			case code == codeSlowDown:
				again = append(again, key)
			}
			if result == nil {
				delete(failures, key)
			} else {
				failures[key] = failure(result)
			}
		}
		keys = again
		if len(keys) == 0 || attempt == d.patience.Attempts || sleep.For(ctx, backoff(attempt)) != nil {
			return failures
		}
	}
}

// deleteOnce returns the result for each key that the answer mentions. S3 answers 200 even if every key failed.
func (d *Driver) deleteOnce(ctx context.Context, p *driver.Permit, keys []string) (map[string]error, error) {
	objects := make([]types.ObjectIdentifier, len(keys))
	for i := range keys {
		objects[i].Key = &keys[i]
	}
	input := &s3.DeleteObjectsInput{Bucket: &d.root.Bucket, Delete: &types.Delete{Objects: objects}}
	out, err := d.s3.DeleteObjects(ctx, input, withMD5, under(p))
	if err != nil {
		return nil, err
	}
	results := make(map[string]error, len(keys))
	for _, deleted := range out.Deleted {
		results[aws.ToString(deleted.Key)] = nil
	}
	for _, failed := range out.Errors {
		key, code := aws.ToString(failed.Key), aws.ToString(failed.Code)
		results[key] = nil
		if code != "NoSuchKey" {
			results[key] = &smithy.GenericAPIError{Code: code, Message: aws.ToString(failed.Message)}
		}
	}
	return results, nil
}
