package storetest

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// MinIO lists multipart uploads only by their whole key, and refuses an expired delete with an error for each key.
var MinIO = &Server{Name: "MinIO", start: func(t testing.TB, s *Server, dir string) string {
	address := FreeAddress(t)
	s.launch(t, []string{
		"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey,
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on",
		// MinIO would otherwise scan its buckets and empty its trash in the background, at the expense of whatever runs then.
		"_MINIO_SCANNER=off", "MINIO_API_DELETE_CLEANUP_INTERVAL=24h",
	}, programIn(t, "MINIO"), "server", "--quiet", "--address", address, dir+"/data")
	return "http://" + address
}}

// CopyMinIOBucket returns a new whole bucket with the registry's objects of another. It links MinIO's files, which takes
// seconds where writing the objects again would take minutes.
func CopyMinIOBucket(t testing.TB, original *Bucket) *Bucket {
	t.Helper()
	bucket, data := MinIO.WholeBucket(t), filepath.Join(MinIO.dir, "data")
	from, to := filepath.Join(data, original.Name, "docker"), filepath.Join(data, bucket.Name)
	output, err := exec.CommandContext(t.Context(), "cp", "--archive", "--link", from, to).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return bucket
}
