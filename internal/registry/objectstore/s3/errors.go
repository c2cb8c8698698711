package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

const (
	codeSlowDown = "SlowDown"
	codeDenied   = "AccessDenied"
)

// codeOf returns S3's code for an error, or "" if the bucket gave none.
func codeOf(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

// statusOf returns the HTTP status of an error, or 0 if there was no answer.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && answer.Response != nil && answer.Response.Response != nil {
		return answer.HTTPStatusCode()
	}
	return 0
}

// requestError is a failed call. Its message leaves out the request IDs and the other details that the SDK adds.
type requestError struct{ error }

func (e requestError) Unwrap() error { return e.error }

func (e requestError) Is(target error) bool {
	switch target {
	case driver.ErrRejected:
		return isRejection(e.error)
	case driver.ErrCondition:
		return statusOf(e.error) == http.StatusPreconditionFailed
	case driver.ErrConflict:
		return statusOf(e.error) == http.StatusConflict
	case driver.ErrArchived:
		return codeOf(e.error) == "InvalidObjectState"
	}
	return false
}

// signedQuery matches the part of a presigned URL that would let a reader repeat the request. A server's error may quote it.
var signedQuery = regexp.MustCompile(`(?i)X-Amz-(Signature|Credential|Security-Token)(=|%3D)[^&\s"]*`)

func (e requestError) Error() string { return signedQuery.ReplaceAllString(e.describe(), "...") }

func (e requestError) describe() string {
	if answer, ok := errors.AsType[smithy.APIError](e.error); ok {
		message := strings.TrimSuffix(answer.ErrorMessage(), ".")
		return strings.TrimSuffix(fmt.Sprintf("the bucket answered %s: %s", answer.ErrorCode(), message), ": ")
	}
	if transport, ok := errors.AsType[*url.Error](e.error); ok {
		return transport.Err.Error()
	}
	if errors.Is(e.error, context.DeadlineExceeded) {
		return "the bucket did not answer in time"
	}
	return e.error.Error()
}

// failure wraps the error of a call. It returns nil for nil.
func failure(err error) error {
	if err == nil {
		return nil
	}
	return requestError{err}
}

// readFailure is failure for a call that reads one object.
func readFailure(err error) error {
	if code := codeOf(err); code == "NoSuchKey" || code == "NotFound" {
		return fs.ErrNotExist
	}
	return failure(err)
}

// isRejection reports whether the bucket has considered a request and will not carry it out, rather than being busy or broken.
func isRejection(err error) bool {
	switch status, code := statusOf(err), codeOf(err); {
	case slices.Contains([]string{codeSlowDown, "InternalError", "ServiceUnavailable", "RequestTimeout"}, code):
		return false
	case status == 0: // This may be the error of one key.
		return code != ""
	default:
		return status == http.StatusNotImplemented || status/100 == 4 && status != http.StatusTooManyRequests
	}
}

func (d *Driver) Misconfigured(err error) error {
	if err == nil {
		return nil
	}
	const variables = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failed, _ := errors.AsType[requestError](err)
	switch code := codeOf(err); {
	case failed.error != nil && strings.Contains(failed.error.Error(), "get identity:"): // The SDK has no type for this.
		return api.Refused("found no credentials for %s; set %s, or run under a role that may use the bucket (%v)",
			d.name(), variables, failed)
	case code == "NoSuchBucket":
		return api.Refused("the bucket %s does not exist at %s; give the bucket of the registry's storage.s3 settings",
			d.root.Bucket, d.server)
	case code == "InvalidAccessKeyId":
		return api.Refused("%s does not know the access key that was given for %s; check %s", d.server, d.name(), variables)
	case code == "SignatureDoesNotMatch":
		return api.Refused("%s rejects the secret key that was given for %s; check %s", d.server, d.name(), variables)
	case code == "ExpiredToken", code == "InvalidToken":
		return api.Refused("%s rejects the session token that was given for %s; renew AWS_SESSION_TOKEN", d.server, d.name())
	case code == codeDenied:
		return api.Refused("%v; check the bucket's name, and that the credentials may list it and get, put and delete its objects", err)
	case code == "AuthorizationHeaderMalformed", statusOf(err) == http.StatusMovedPermanently:
		return api.Refused("the bucket %s is not in the region %s; set AWS_REGION, or add ?region=REGION to the root",
			d.root.Bucket, d.options.Region)
	case untrusted:
		return api.Refused("cannot verify the certificate of %s (%v); put its authority's file in AWS_CA_BUNDLE", d.server, failed)
	}
	return nil
}
