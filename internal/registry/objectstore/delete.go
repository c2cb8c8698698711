package objectstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/drydock-ops/drydock/internal/registry/parallel"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// deleters is how many pages of keys are deleted at once. S3 allows about 3,500 deleted keys a second for one prefix.
const deleters = 4

var errUnconfirmed = errors.New("the bucket did not say whether it deleted the object")

// deleteAll deletes objects, and returns the error of each one that may remain.
func (c *client) deleteAll(ctx context.Context, p *permit, names []string) map[string]error {
	var mu sync.Mutex
	failures := map[string]error{}
	// A server deletes a request's keys one after another, so a batch is spread over all deleters unless it is small.
	const fewest = 50
	pages := slices.Collect(slices.Chunk(names, min(max((len(names)+deleters-1)/deleters, fewest), pageSize)))
	// Every page is tried even after ctx has ended, so that each of its names gets an error.
	parallel.Each(context.WithoutCancel(ctx), len(pages), deleters, func(i int) {
		failed := c.deletePage(ctx, p, pages[i])
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(failures, failed)
	})
	return failures
}

// deletePage asks again for the keys that the bucket was too busy to delete.
func (c *client) deletePage(ctx context.Context, p *permit, names []string) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, c.call)
	defer cancel()
	failures := map[string]error{}
	for attempt := 1; ; attempt++ {
		results, err := c.deleteOnce(ctx, p, names)
		var again []string
		for _, name := range names {
			result, answered := results[c.key(name)]
			code := codeOf(result)
			switch {
			case err != nil:
				result = err
			case !answered, code == "InternalError", code == "ServiceUnavailable":
				p.unclear.Store(true)
				again = append(again, name)
				if !answered {
					result = errUnconfirmed
				}
			case code == codeSlowDown:
				again = append(again, name)
			}
			if failures[name] = c.failure("delete", name, result); result == nil {
				delete(failures, name)
			}
		}
		if names = again; len(names) == 0 || attempt == c.attempts || sleep.For(ctx, backoff(attempt)) != nil {
			return failures
		}
	}
}

// deleteOnce returns the result for each key that the answer mentions. S3 answers 200 even if every key failed.
func (c *client) deleteOnce(ctx context.Context, p *permit, names []string) (map[string]error, error) {
	objects := make([]types.ObjectIdentifier, len(names))
	for i, name := range names {
		objects[i].Key = aws.String(c.key(name))
	}
	out, err := c.s3.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &c.Bucket, Delete: &types.Delete{Objects: objects}}, withMD5, p.apply)
	if err != nil {
		return nil, err
	}
	results := make(map[string]error, len(names))
	for _, deleted := range out.Deleted {
		results[aws.ToString(deleted.Key)] = nil
	}
	for _, failed := range out.Errors {
		key, code := aws.ToString(failed.Key), aws.ToString(failed.Code)
		if results[key] = nil; code != "NoSuchKey" {
			results[key] = &smithy.GenericAPIError{Code: code, Message: aws.ToString(failed.Message)}
		}
	}
	return results, nil
}

// discard deletes objects that do no harm whether they remain or are deleted late. The next run tries them again.
func (c *client) discard(ctx context.Context, names []string) {
	for page := range slices.Chunk(names, deleters*pageSize) {
		c.deleteAll(ctx, c.newPermit(admission), page)
	}
}
