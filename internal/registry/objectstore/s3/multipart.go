package s3

import (
	"context"
	"io/fs"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

func (d *Driver) Multiparts(ctx context.Context, prefix string) (found []driver.Multipart, err error) {
	input := &s3.ListMultipartUploadsInput{Bucket: &d.root.Bucket, Prefix: &prefix}
	pages := s3.NewListMultipartUploadsPaginator(d.s3, input, func(o *s3.ListMultipartUploadsPaginatorOptions) {
		o.StopOnDuplicateToken = true
	})
	for pages.HasMorePages() {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return nil, failure(err)
		}
		for _, u := range out.Uploads {
			found = append(found, driver.Multipart{Key: aws.ToString(u.Key), ID: aws.ToString(u.UploadId), Began: aws.ToTime(u.Initiated)})
		}
	}
	return found, nil
}

func (d *Driver) Measure(ctx context.Context, upload driver.Multipart) (size int64, written time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, d.patience.Call)
	defer cancel()
	input := &s3.ListPartsInput{Bucket: &d.root.Bucket, Key: &upload.Key, UploadId: &upload.ID}
	pages := s3.NewListPartsPaginator(d.s3, input, func(o *s3.ListPartsPaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		out, err := pages.NextPage(ctx)
		if codeOf(err) == "NoSuchUpload" {
			return size, written, fs.ErrNotExist
		} else if err != nil {
			return size, written, failure(err)
		}
		for _, part := range out.Parts {
			size += aws.ToInt64(part.Size)
			if modified := aws.ToTime(part.LastModified); modified.After(written) {
				written = modified
			}
		}
	}
	return size, written, nil
}

func (d *Driver) Abort(ctx context.Context, p *driver.Permit, upload driver.Multipart) error {
	ctx, cancel := context.WithTimeout(ctx, d.patience.Call)
	defer cancel()
	input := &s3.AbortMultipartUploadInput{Bucket: &d.root.Bucket, Key: &upload.Key, UploadId: &upload.ID}
	_, err := d.s3.AbortMultipartUpload(ctx, input, under(p))
	if codeOf(err) == "NoSuchUpload" {
		return nil
	}
	return failure(err)
}
