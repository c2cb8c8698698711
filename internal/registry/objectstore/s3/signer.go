package s3

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

type permitKey struct{}

// under returns an option of a call. It has the call signed under the permit, and notes each attempt that has no clear
// answer. A permit that has a Life of its own is presigned.
func under(p *driver.Permit) func(*s3.Options) {
	note := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
		middleware.FinalizeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleFinalize(context.WithValue(ctx, permitKey{}, p), in)
		if err != nil && statusOf(err)/100 != 4 && codeOf(err) != codeSlowDown {
			p.Unclear.Store(true)
		}
		return out, metadata, err
	}
	return func(o *s3.Options) {
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("Permit", note), "Signing", middleware.Before)
		})
		o.Retryer = fixedTimeRetryer{o.Retryer}
	}
}

// fixedTimeRetryer does not repeat a request whose signature is too old. The SDK would, expecting to sign it anew.
type fixedTimeRetryer struct{ aws.Retryer }

func (r fixedTimeRetryer) IsErrorRetryable(err error) bool {
	return statusOf(err) != http.StatusForbidden && r.Retryer.IsErrorRetryable(err)
}

// signer signs requests so that they survive a proxy, and signs those of a permit with that permit's time.
type signer struct {
	*v4.Signer
	// route is set to that of each listing.
	route *atomic.Pointer[route]
}

// unsignedHeaders are those that proxies rewrite or drop. They do not affect what a request does.
var unsignedHeaders = []string{"Accept-Encoding", "Amz-Sdk-Invocation-Id", "Amz-Sdk-Request"}

func (s signer) SignHTTP(ctx context.Context, credentials aws.Credentials, r *http.Request, hash, service, region string,
	at time.Time, options ...func(*v4.SignerOptions)) error {
	if service == "s3" && middleware.GetOperationName(ctx) == "ListObjectsV2" { // A directory bucket has another service.
		s.route.Store(routeOf(r, region))
	}
	for _, name := range unsignedHeaders {
		if value := r.Header.Get(name); value != "" {
			r.Header.Del(name)
			defer r.Header.Set(name, value)
		}
	}
	// The SDK insists on a CRC32 for DeleteObjects, and some servers reject a request that has two checksums.
	if r.Header.Get("Content-Md5") != "" {
		r.Header.Del("X-Amz-Checksum-Crc32")
		r.Header.Del("X-Amz-Sdk-Checksum-Algorithm")
	}
	p, limited := ctx.Value(permitKey{}).(*driver.Permit)
	if !limited {
		return s.Signer.SignHTTP(ctx, credentials, r, hash, service, region, at, options...)
	}
	// The client's idea of the bucket's clock may be a second ahead, and a URL is not valid before its time.
	at = p.Signed.Add(-time.Second)
	if p.Life == 0 {
		return s.Signer.SignHTTP(ctx, credentials, r, hash, service, region, at, options...)
	}
	query := r.URL.Query()
	query.Set("X-Amz-Expires", strconv.Itoa(int(p.Life/time.Second)))
	r.URL.RawQuery = query.Encode()
	// The signature of a URL does not cover the body. The signed Content-MD5 does, so the URL can change nothing else.
	r.Header.Del("X-Amz-Content-Sha256")
	keepHeaders := func(o *v4.SignerOptions) { o.DisableHeaderHoisting = true }
	address, _, err := s.PresignHTTP(ctx, credentials, r, "UNSIGNED-PAYLOAD", service, region, at, append(options, keepHeaders)...)
	if err != nil {
		return err
	}
	r.URL, err = url.Parse(address)
	return err
}
