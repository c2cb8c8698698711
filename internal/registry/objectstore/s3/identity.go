package s3

import "strings"

// minIO is the Server header of MinIO.
const minIO = "MinIO"

// listsCompletely reports whether an answer's Server header positively identifies a server whose deep listings omit
// nothing. Other servers imitate AWS's header, so that counts only from AWS's own hosts. A directory bucket, whose name
// ends in --x-s3, lists its keys in no order.
func listsCompletely(server, host, bucket string) bool {
	atAWS := strings.HasSuffix(host, ".amazonaws.com") || strings.HasSuffix(host, ".amazonaws.com.cn")
	return server == minIO || server == "AmazonS3" && atAWS && !strings.HasSuffix(bucket, "--x-s3")
}
