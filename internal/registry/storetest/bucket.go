package storetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/require"
)

// These are the credentials of every bucket in the tests. Garage accepts no other form.
const (
	AccessKey = "GKd0d0cafed0d0cafed0d0cafe"
	SecretKey = "abad1deaabad1deaabad1deaabad1deaabad1deaabad1deaabad1deaabad1dea"
)

// useTestCredentials keeps this process and its children away from the user's own AWS account, and from the metadata
// service.
var useTestCredentials = sync.OnceFunc(func() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		_ = os.Setenv(name, value)
	}
})

// Bucket is a registry's root in a bucket on loopback. Its Store pushes and pulls as the registry would, without one.
// Of the Store's methods, only Push, Pulls and Lacks work on a bucket.
type Bucket struct {
	*Store
	Name, Prefix string
	// Memory is nil if the bucket is in a real server.
	Memory *Memory

	server *backdater
	// own is the proxy of the test's own requests, and of Root.
	own    *Proxy
	client *s3.Client
}

// NewBucket returns an empty root in a stand-in for S3.
func NewBucket(t testing.TB) *Bucket {
	t.Helper()
	memory := &Memory{objects: map[string]memoryObject{}, multiparts: map[string]memoryObject{}}
	b := bucketIn(t, memory, memoryBucket, "registry")
	b.Memory = memory
	return b
}

func bucketIn(t testing.TB, server http.Handler, name, prefix string) *Bucket {
	t.Helper()
	useTestCredentials()
	b := &Bucket{Store: &Store{T: t}, Name: name, Prefix: prefix, server: &backdater{next: server, times: map[string]time.Time{}}}
	b.own = b.Proxy()
	b.Backend, b.Root, b.client = bucketBackend{direct{b}, b}, b.own.Root, newS3Client(b.own.URL)
	return b
}

func newS3Client(endpoint string) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &endpoint, Region: "us-east-1", UsePathStyle: true, HTTPClient: &http.Client{Transport: newTransport()},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: AccessKey, SecretAccessKey: SecretKey}, nil
		}),
	})
}

// Key returns the key of a name below the root.
func (b *Bucket) Key(name string) string { return strings.TrimPrefix(b.Prefix+"/"+name, "/") }

func (b *Bucket) put(name string, content []byte) error {
	input := &s3.PutObjectInput{Bucket: &b.Name, Key: aws.String(b.Key(name)), Body: bytes.NewReader(content)}
	_, err := b.client.PutObject(context.Background(), input)
	return err
}

func (b *Bucket) get(name string) ([]byte, error) {
	out, err := b.client.GetObject(context.Background(), &s3.GetObjectInput{Bucket: &b.Name, Key: aws.String(b.Key(name))})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, &fs.PathError{Op: "get", Path: name, Err: fs.ErrNotExist}
	} else if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	return io.ReadAll(out.Body)
}

// Write stores an object.
func (b *Bucket) Write(name, content string) {
	b.T.Helper()
	require.NoError(b.T, b.put(name, []byte(content)))
}

// WriteAt stores an object that seems to have been written at a given time. It may be called from any goroutine.
func (b *Bucket) WriteAt(name string, content []byte, modified time.Time) error {
	if b.Memory != nil {
		b.Memory.Store(b.Key(name), string(content), modified)
		return nil
	}
	err := b.put(name, content)
	b.server.set(b.Key(name), modified)
	return err
}

// Has reports whether an object exists.
func (b *Bucket) Has(name string) bool {
	b.T.Helper()
	_, err := b.get(name)
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(b.T, err)
	}
	return err == nil
}

// Remove deletes an object.
func (b *Bucket) Remove(name string) {
	b.T.Helper()
	_, err := b.client.DeleteObject(context.Background(), &s3.DeleteObjectInput{Bucket: &b.Name, Key: aws.String(b.Key(name))})
	require.NoError(b.T, err)
}

// Freed requires that no data is left of these images.
func (b *Bucket) Freed(images ...Content) {
	b.T.Helper()
	for _, image := range images {
		for _, c := range image.All() {
			require.False(b.T, b.Has(BlobDir(c.Digest)+"/data"), "%s is still there", c.Digest)
		}
	}
}

// Names returns the objects below a directory. It lists each directory by itself, because SeaweedFS may omit objects from
// a recursive listing.
func (b *Bucket) Names(dir string) (names []string) {
	b.T.Helper()
	if b.Memory != nil {
		for _, key := range b.Memory.keysBelow(b.Key(dir + "/")) {
			names = append(names, strings.TrimPrefix(key, b.Key("")))
		}
		return names
	}
	input := &s3.ListObjectsV2Input{Bucket: &b.Name, Prefix: aws.String(b.Key(dir + "/")), Delimiter: aws.String("/")}
	for pages := s3.NewListObjectsV2Paginator(b.client, input); pages.HasMorePages(); {
		out, err := pages.NextPage(context.Background())
		require.NoError(b.T, err)
		for _, o := range out.Contents {
			if !strings.HasSuffix(*o.Key, "/") {
				names = append(names, dir+"/"+path.Base(*o.Key))
			}
		}
		for _, sub := range out.CommonPrefixes {
			names = append(names, b.Names(dir+"/"+path.Base(*sub.Prefix))...)
		}
	}
	return names
}

// Multiparts returns the names that have an unfinished multipart upload.
func (b *Bucket) Multiparts() []string { return b.MultipartsAt("docker/") }

// MultipartsAt is Multiparts for the names that begin with a prefix. MinIO needs the whole name.
func (b *Bucket) MultipartsAt(prefix string) (names []string) {
	b.T.Helper()
	input := &s3.ListMultipartUploadsInput{Bucket: &b.Name, Prefix: aws.String(b.Key(prefix))}
	out, err := b.client.ListMultipartUploads(context.Background(), input)
	require.NoError(b.T, err)
	for _, upload := range out.Uploads {
		names = append(names, strings.TrimPrefix(*upload.Key, b.Key("")))
	}
	return names
}

// SetVersioning turns the whole bucket's versioning on, or suspends it.
func (b *Bucket) SetVersioning(status types.BucketVersioningStatus) {
	b.T.Helper()
	input := &s3.PutBucketVersioningInput{Bucket: &b.Name, VersioningConfiguration: &types.VersioningConfiguration{Status: status}}
	_, err := b.client.PutBucketVersioning(context.Background(), input)
	require.NoError(b.T, err)
}

// Age makes all of the registry's objects and multipart uploads seem to have been written the given time ago.
func (b *Bucket) Age(age time.Duration) {
	b.T.Helper()
	b.AgeTree("docker", age)
	for _, name := range b.Multiparts() {
		b.server.set(b.Key(name), time.Now().Add(-age))
	}
}

// AgeTree is Age for the objects below one directory.
func (b *Bucket) AgeTree(dir string, age time.Duration) {
	b.T.Helper()
	for _, name := range b.Names(dir) {
		b.server.set(b.Key(name), time.Now().Add(-age))
	}
}

type bucketBackend struct {
	direct
	bucket *Bucket
}

func (b bucketBackend) Catalog() (names []string, err error) {
	for _, name := range b.bucket.Names(Repositories) {
		repo, _, ok := strings.Cut(strings.TrimPrefix(name, Repositories+"/"), "/_manifests/")
		if ok && (len(names) == 0 || names[len(names)-1] != repo) {
			names = append(names, repo)
		}
	}
	return names, nil
}

// At returns a Backend whose pushes seem to have happened at a given time.
func (b *Bucket) At(then time.Time) Backend { return bucketBackend{direct{backdated{b, then}}, b} }

type backdated struct {
	*Bucket
	then time.Time
}

func (b backdated) put(name string, content []byte) error { return b.WriteAt(name, content, b.then) }
