package s3

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// partSize allows an object of 156 GiB, because an upload may have 10,000 parts.
const partSize = 16 << 20

// Upload holds one part in memory, so that the SDK can repeat its request.
func (d *Driver) Upload(ctx context.Context, key string, content io.Reader) error {
	var part bytes.Buffer
	if err := fill(&part, content); err != nil {
		return err
	}
	if part.Len() < partSize {
		return d.Put(ctx, key, part.Bytes(), driver.Conditions{})
	}
	id, err := d.beginUpload(ctx, key)
	if err != nil {
		return failure(err)
	}
	if err = d.uploadParts(ctx, driver.Multipart{Key: key, ID: id}, &part, content); err != nil {
		return errors.Join(err, d.Abort(context.WithoutCancel(ctx), &driver.Permit{Signed: d.Now()}, driver.Multipart{Key: key, ID: id}))
	}
	return nil
}

// fill reads the next part, which is short only at the end of the content.
func fill(part *bytes.Buffer, content io.Reader) error {
	part.Reset()
	_, err := part.ReadFrom(io.LimitReader(content, partSize))
	return err
}

// beginUpload asks for the same encryption and ownership as Put.
func (d *Driver) beginUpload(ctx context.Context, key string) (id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, d.patience.Call)
	defer cancel()
	input := &s3.CreateMultipartUploadInput{Bucket: &d.root.Bucket, Key: &key}
	if strings.HasPrefix(d.root.ACL, "bucket-owner-") {
		input.ACL = types.ObjectCannedACL(d.root.ACL)
	}
	if d.root.Encrypt && d.root.KeyID != "" {
		input.ServerSideEncryption, input.SSEKMSKeyId = types.ServerSideEncryptionAwsKms, &d.root.KeyID
	} else if d.root.Encrypt {
		input.ServerSideEncryption = types.ServerSideEncryptionAes256
	}
	out, err := d.s3.CreateMultipartUpload(ctx, input)
	if err != nil {
		return "", err
	}
	if out.UploadId == nil {
		return "", errors.New("the bucket began an upload without giving it an ID")
	}
	return *out.UploadId, nil
}

// uploadParts sends the part that has been read and the rest of the content, and completes the upload.
func (d *Driver) uploadParts(ctx context.Context, upload driver.Multipart, part *bytes.Buffer, rest io.Reader) error {
	var sent types.CompletedMultipartUpload
	for part.Len() > 0 {
		number := int32(len(sent.Parts) + 1)
		limited, cancel := context.WithTimeout(ctx, d.patience.Call)
		out, err := d.s3.UploadPart(limited, &s3.UploadPartInput{
			Bucket: &d.root.Bucket, Key: &upload.Key, UploadId: &upload.ID, PartNumber: &number, Body: bytes.NewReader(part.Bytes()),
		}, withMD5)
		cancel()
		if err != nil {
			return failure(err)
		}
		sent.Parts = append(sent.Parts, types.CompletedPart{ETag: out.ETag, PartNumber: &number})
		if err := fill(part, rest); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, d.patience.Call)
	defer cancel()
	_, err := d.s3.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &d.root.Bucket, Key: &upload.Key, UploadId: &upload.ID, MultipartUpload: &sent,
	})
	return failure(err)
}
