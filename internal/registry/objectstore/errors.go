package objectstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/drydock-ops/drydock/api"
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

// signedQuery matches the part of a presigned URL that would let a reader repeat the request. A server's error may quote it.
var signedQuery = regexp.MustCompile(`(?i)X-Amz-(Signature|Credential|Security-Token)(=|%3D)[^&\s"]*`)

func (e requestError) Error() string { return signedQuery.ReplaceAllString(e.describe(), "...") }

func (e requestError) describe() string {
	if answer, ok := errors.AsType[smithy.APIError](e.error); ok {
		return strings.TrimSuffix(fmt.Sprintf("the bucket answered %s: %s", answer.ErrorCode(), strings.TrimSuffix(answer.ErrorMessage(), ".")), ": ")
	}
	if transport, ok := errors.AsType[*url.Error](e.error); ok {
		return transport.Err.Error()
	}
	if errors.Is(e.error, context.DeadlineExceeded) {
		return "the bucket did not answer in time"
	}
	return e.error.Error()
}

// failure describes the error of a call on a name. It returns nil for nil.
func (c *client) failure(verb, name string, err error) error {
	switch code := codeOf(err); {
	case err == nil:
		return nil
	case verb == "read" && (code == "NoSuchKey" || code == "NotFound"):
		err = fs.ErrNotExist
	default:
		err = requestError{err}
	}
	return &fs.PathError{Op: "cannot " + verb, Path: c.Path(name), Err: err}
}

// misconfigured returns a refusal if err shows that the bucket, its address or the credentials are wrong, and otherwise
// nil.
func (c *client) misconfigured(err error) error {
	if err == nil {
		return nil
	}
	const variables = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failed, _ := errors.AsType[requestError](err)
	switch code := codeOf(err); {
	case failed.error != nil && strings.Contains(failed.error.Error(), "get identity:"): // The SDK has no type for this.
		return api.Refused("found no credentials for %s; set %s, or run under a role that may use the bucket (%v)", c.Path(""), variables, failed)
	case code == "NoSuchBucket":
		return api.Refused("the bucket %s does not exist at %s; give the bucket of the registry's storage.s3 settings", c.Bucket, c.server)
	case code == "InvalidAccessKeyId":
		return api.Refused("%s does not know the access key that was given for %s; check %s", c.server, c.Path(""), variables)
	case code == "SignatureDoesNotMatch":
		return api.Refused("%s rejects the secret key that was given for %s; check %s", c.server, c.Path(""), variables)
	case code == "ExpiredToken", code == "InvalidToken":
		return api.Refused("%s rejects the session token that was given for %s; renew AWS_SESSION_TOKEN", c.server, c.Path(""))
	case code == codeDenied:
		return api.Refused("%v; check the bucket's name, and that the credentials may list it and get, put and delete its objects", err)
	case code == "AuthorizationHeaderMalformed", statusOf(err) == http.StatusMovedPermanently:
		return api.Refused("the bucket %s is not in the region %s; set AWS_REGION, or add ?region=REGION to the root", c.Bucket, c.s3.Options().Region)
	case untrusted:
		return api.Refused("cannot verify the certificate of %s (%v); put its authority's file in AWS_CA_BUNDLE", c.server, failed)
	}
	return nil
}

// refusal turns an error that occurred before anything was changed into a refusal. It returns nil for nil.
func (c *client) refusal(ctx context.Context, err error) error {
	if err == nil || api.CauseOf(err) != "" {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if refused := c.misconfigured(err); refused != nil {
		return refused
	}
	return api.Refused("%v; nothing was changed, so run the command again once %s answers", err, c.server)
}

func vanished(err error) bool { return errors.Is(err, fs.ErrNotExist) }
