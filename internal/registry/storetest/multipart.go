package storetest

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
)

// BeginMultipart starts a multipart upload that has one part.
func (b *Bucket) BeginMultipart(name, part string) {
	b.T.Helper()
	key := b.Key(name)
	if b.Memory != nil {
		b.Memory.BeginMultipart(key, part)
		return
	}
	upload, err := b.client.CreateMultipartUpload(b.T.Context(), &s3.CreateMultipartUploadInput{Bucket: &b.Name, Key: &key})
	require.NoError(b.T, err)
	_, err = b.client.UploadPart(b.T.Context(), &s3.UploadPartInput{
		Bucket: &b.Name, Key: &key, UploadId: upload.UploadId, PartNumber: aws.Int32(1), Body: strings.NewReader(part),
	})
	require.NoError(b.T, err)
}
