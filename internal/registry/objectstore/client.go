package objectstore

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"

	"github.com/drydock-ops/drydock/api"
)

// connections is how many requests run at once. At 20 ms each that stays below the 5,500 reads a second that S3
// allows for one prefix.
const connections = 100

// patience says how hard a client tries.
type patience struct {
	attempts int
	// call limits one call with all of its attempts.
	call time.Duration
}

// A collector can wait for a throttling bucket, but a gate has a client waiting.
var (
	collectorPatience = patience{attempts: 10, call: 5 * time.Minute}
	gatePatience      = patience{attempts: 5, call: 8 * time.Second}
)

// client makes requests below one root, counts them, and keeps track of the bucket's clock.
type client struct {
	Location
	patience
	s3 *s3.Client
	// server names the endpoint in messages.
	server string
	// presigns is set once the bucket has been seen to honor the expiry of a presigned delete.
	presigns atomic.Bool
	// sawVersions is set once an answer has named a version.
	sawVersions atomic.Bool

	mu       sync.Mutex
	requests api.BucketRequests
	// date is the bucket's latest Date header, which arrived at the local time dated.
	date, dated time.Time
}

// connect reads the SDK's configuration. It makes no request.
func (c *client) connect(ctx context.Context) error {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(c.Region), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient()))
	if err != nil {
		return api.BadInput("cannot read the AWS configuration for %s: %v", c.Path(""), err)
	}
	c.s3 = s3.NewFromConfig(cfg, c.address, c.tune)
	options := c.s3.Options()
	if options.Region == "" {
		return api.BadInput("the region of %s is not known; set AWS_REGION, or add ?region=REGION to the root", c.Path(""))
	}
	c.server = "AWS in " + options.Region
	if options.BaseEndpoint == nil {
		return nil
	}
	endpoint, err := url.Parse(*options.BaseEndpoint)
	if err != nil || endpoint.Host == "" {
		return api.BadInput("AWS_ENDPOINT_URL must be a URL such as https://s3.example.com")
	}
	c.server = endpoint.Redacted()
	return nil
}

func (c *client) address(o *s3.Options) {
	if c.Endpoint != "" {
		o.BaseEndpoint = aws.String(c.endpointURL())
	}
	o.UsePathStyle = o.BaseEndpoint != nil
	if c.PathStyle != nil {
		o.UsePathStyle = *c.PathStyle
	}
	if o.BaseEndpoint != nil {
		if o.Region == "" {
			o.Region = "us-east-1" // A signature needs some region, and servers that have none accept this one.
		}
		return
	}
	o.EndpointOptions.DisableHTTPS = c.Insecure
	if c.DualStack {
		o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
	}
	if c.FIPS {
		o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
}

func (c *client) tune(o *s3.Options) {
	// Many servers other than AWS reject the checksums that the SDK adds by default.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.RetryMaxAttempts = 0
	o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.RateLimiter = c.attempts, ratelimit.None
		r.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
		r.Retryables = append(r.Retryables, retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}})
	})
	if buildable, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = buildable.WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost, t.MaxConnsPerHost = 2*connections, 2*connections, 2*connections
			t.ResponseHeaderTimeout = time.Minute
			t.TLSClientConfig.InsecureSkipVerify = c.SkipVerify
		})
	}
	o.HTTPClient = meter{c, decompressor{o.HTTPClient}}
	o.HTTPSignerV4 = signer{v4.NewSigner(func(s *v4.SignerOptions) { s.DisableURIPathEscaping = true })}
}

// backoff returns a random wait that doubles with each attempt, up to five seconds.
func backoff(attempt int) time.Duration {
	longest := min(25*time.Millisecond<<min(attempt, 10), 5*time.Second)
	return longest/2 + rand.N(longest/2)
}

// meter sees every attempt of every request.
type meter struct {
	*client
	next s3.HTTPClient
}

func (m meter) Do(r *http.Request) (*http.Response, error) {
	response, err := m.next.Do(r)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch middleware.GetOperationName(r.Context()) {
	case "ListObjectsV2", "ListMultipartUploads", "ListParts":
		m.requests.List++
	case "PutObject":
		m.requests.Put++
	case "DeleteObject", "DeleteObjects", "AbortMultipartUpload":
		m.requests.Delete++
	default:
		m.requests.Get++
	}
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		m.date, m.dated = date, time.Now()
	}
	if showsVersions(response.Header) {
		m.sawVersions.Store(true)
	}
	return response, nil
}

// decompressor undoes the compression that a proxy has asked the bucket for. The SDK expects none.
type decompressor struct{ next s3.HTTPClient }

func (d decompressor) Do(r *http.Request) (*http.Response, error) {
	response, err := d.next.Do(r)
	if err != nil || response.Header.Get("Content-Encoding") != "gzip" || r.Method == http.MethodHead || response.ContentLength == 0 {
		return response, err
	}
	plain, err := gzip.NewReader(response.Body)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", errCutOff, err), response.Body.Close())
	}
	response.Header.Del("Content-Length")
	response.ContentLength, response.Body = -1, struct {
		io.Reader
		io.Closer
	}{plain, response.Body}
	return response, nil
}

// Requests implements store.Store.
func (c *client) Requests() api.BucketRequests {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

// now returns the time by the bucket's clock, and is at most a second ahead of it. A Date header has only whole
// seconds, so the local clock supplies the fraction if the two agree.
func (c *client) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	local := time.Now()
	earliest := c.date.Add(local.Sub(c.dated))
	if ahead := local.Sub(earliest); c.date.IsZero() || ahead >= 0 && ahead <= time.Second {
		return local.Round(0)
	}
	return earliest
}

// Path implements store.Reader.
func (c *client) Path(name string) string {
	if name == "" {
		return Location{Bucket: c.Bucket, Prefix: c.Prefix}.String()
	}
	return fmt.Sprintf("%s%s/%s", scheme, c.Bucket, c.key(name))
}

var errNoDate = errors.New("the bucket's answers have no Date header, so the age of its objects cannot be known")

// checkClock returns an error unless some answer has told the bucket's time.
func (c *client) checkClock() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.date.IsZero() {
		return errNoDate
	}
	return nil
}
