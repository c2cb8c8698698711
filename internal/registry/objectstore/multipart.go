package objectstore

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/drydock-ops/drydock/internal/registry/layout"
)

// multipart is an unfinished multipart upload. The registry keeps an upload's bytes in one, and copies a large blob
// through one. No listing of keys shows them, and the registry's own purging of uploads never aborts them.
type multipart struct {
	// object has the size of all parts, and the time of the latest. That time is zero if it is not known.
	object
	id string
}

// listMultiparts returns the multipart uploads whose names begin with prefix.
func (c *client) listMultiparts(ctx context.Context, prefix string) ([]multipart, error) {
	var found []multipart
	input := &s3.ListMultipartUploadsInput{Bucket: &c.Bucket, Prefix: aws.String(c.key(prefix))}
	for pages := s3.NewListMultipartUploadsPaginator(c.s3, input, func(o *s3.ListMultipartUploadsPaginatorOptions) {
		o.StopOnDuplicateToken = true
	}); pages.HasMorePages(); {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return nil, c.failure("list the multipart uploads in", prefix, err)
		}
		for _, u := range out.Uploads {
			if name, ok := strings.CutPrefix(aws.ToString(u.Key), c.key("")); ok {
				found = append(found, multipart{object{name: name, modified: aws.ToTime(u.Initiated)}, aws.ToString(u.UploadId)})
			}
		}
	}
	err := each(ctx, len(found), connections, func(ctx context.Context, i int) error { return c.measure(ctx, &found[i]) })
	return found, err
}

// findOmittedMultiparts asks by name for the multipart upload of each upload that seems to have none. MinIO lists them
// only by their whole key.
func (r *repositoryScanner) findOmittedMultiparts(ctx context.Context) error {
	listed := map[string]bool{}
	for _, m := range r.multiparts {
		listed[m.name] = true
	}
	var omitted []string
	for _, n := range r.uploadNodes {
		if name := n.Dir() + "/" + layout.Data; !listed[name] {
			omitted = append(omitted, name)
		}
	}
	return each(ctx, len(omitted), connections, func(ctx context.Context, i int) error {
		found, err := r.bucket.listMultiparts(ctx, omitted[i])
		found = slices.DeleteFunc(found, func(m multipart) bool { return m.name != omitted[i] })
		r.mu.Lock()
		defer r.mu.Unlock()
		r.uploads[path.Dir(omitted[i])], r.multiparts = found, append(r.multiparts, found...)
		return err
	})
}

func (c *client) measure(ctx context.Context, m *multipart) error {
	ctx, cancel := context.WithTimeout(ctx, c.call)
	defer cancel()
	input := &s3.ListPartsInput{Bucket: &c.Bucket, Key: aws.String(c.key(m.name)), UploadId: &m.id}
	for pages := s3.NewListPartsPaginator(c.s3, input, func(o *s3.ListPartsPaginatorOptions) { o.StopOnDuplicateToken = true }); pages.HasMorePages(); {
		out, err := pages.NextPage(ctx)
		if codeOf(err) == "NoSuchUpload" { // It has just been completed or aborted, so the upload is in use.
			m.modified = c.now()
			return nil
		} else if err != nil {
			return c.failure("list the parts of", m.name, err)
		}
		for _, part := range out.Parts {
			m.size += aws.ToInt64(part.Size)
			if written := aws.ToTime(part.LastModified); written.After(m.modified) {
				m.modified = written
			}
		}
	}
	return nil
}

func (c *client) abort(ctx context.Context, p *permit, m multipart) error {
	ctx, cancel := context.WithTimeout(ctx, c.call)
	defer cancel()
	input := &s3.AbortMultipartUploadInput{Bucket: &c.Bucket, Key: aws.String(c.key(m.name)), UploadId: &m.id}
	_, err := c.s3.AbortMultipartUpload(ctx, input, p.apply)
	if codeOf(err) == "NoSuchUpload" {
		return nil
	}
	return c.failure("abort the multipart upload of", m.name, err)
}
