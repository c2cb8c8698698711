package s3

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/encoding/httpbinding"
	"github.com/aws/smithy-go/middleware"
)

// The SDK builds a stack of middleware and resolves the endpoint for every call, which costs more than the request. A
// scan makes a GET for each manifest. So the first attempt of a GET is only signed by the SDK, and goes where the SDK last
// sent a listing. Unless that attempt succeeds, the SDK takes its result and carries on as if it were its own.

// emptyHash is the SHA-256 of a request that has no body.
const emptyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

// route is how the SDK has addressed the bucket.
type route struct {
	bucket            url.URL
	region, userAgent string
}

// routeOf returns the route of a listing that is being signed.
func routeOf(r *http.Request, region string) *route {
	return &route{*r.URL, region, r.Header.Get("User-Agent")}
}

// directGet returns a signed request for an object, or nil if only the SDK can make one.
func (d *Driver) directGet(ctx context.Context, key string) *http.Request {
	known := d.route.Load()
	if known == nil {
		return nil
	}
	credentials, err := d.options.Credentials.Retrieve(ctx)
	if err != nil {
		return nil
	}
	address := known.bucket
	address.RawPath = strings.TrimSuffix(known.bucket.EscapedPath(), "/") + "/" + httpbinding.EscapePath(key, false)
	address.Path = strings.TrimSuffix(known.bucket.Path, "/") + "/" + key
	address.RawQuery = "x-id=GetObject"
	request := &http.Request{
		Method: http.MethodGet, URL: &address,
		Header: http.Header{"X-Amz-Content-Sha256": {emptyHash}, "User-Agent": {known.userAgent}},
	}
	if d.signer.SignHTTP(ctx, credentials, request, emptyHash, "s3", known.region, d.Now()) != nil {
		return nil
	}
	request.Header.Set("Accept-Encoding", "identity") // Proxies rewrite this header, so it is not signed.
	return request.WithContext(middleware.WithOperationName(ctx, "GetObject"))
}

// firstAttempt gives the SDK the result of a request that has been made, in place of making it.
type firstAttempt struct {
	response *http.Response
	err      error
	taken    bool
	next     s3.HTTPClient
}

func (f *firstAttempt) install(o *s3.Options) { f.next, o.HTTPClient = o.HTTPClient, f }

func (f *firstAttempt) Do(r *http.Request) (*http.Response, error) {
	if f.taken {
		return f.next.Do(r)
	}
	f.taken = true
	return f.response, f.err
}

// discard closes the response if the SDK gave up before it took that.
func (f *firstAttempt) discard() {
	if !f.taken && f.err == nil {
		_ = f.response.Body.Close()
	}
}
