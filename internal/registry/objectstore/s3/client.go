// Package s3 is the driver for S3 and the servers that speak it. No other package imports the AWS SDK.
package s3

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
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// mostConnections leaves room above the requests that a scan makes at once, so that each keeps its connection.
const mostConnections = 256

// Driver makes the requests to one bucket, counts them, and keeps track of the server's clock.
type Driver struct {
	root     store.Root
	patience driver.Patience
	s3       *s3.Client
	options  s3.Options
	signer   *v4.Signer
	server   string
	// route is nil until the SDK has signed a listing.
	route atomic.Pointer[route]

	mu       sync.Mutex
	requests api.BucketRequests
	// date is the bucket's latest Date header, which arrived at the local time dated.
	date, dated time.Time
	sawVersions bool
	// sawComplete and sawOther are set once a listing has come from a server that is, or is not, known to list completely.
	sawComplete, sawOther bool
	// software is the Server header of the latest listing.
	software string
}

// New returns the driver of a root's bucket.
func New(root store.Root) *Driver { return &Driver{root: root} }

// Connect takes the credentials, and whatever the root does not say, from the SDK's usual sources.
func (d *Driver) Connect(ctx context.Context, patience driver.Patience) error {
	d.patience = patience
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(d.root.Region), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient()))
	if err != nil {
		return api.BadInput("cannot read the AWS configuration for %s: %v", d.name(), err)
	}
	d.s3 = s3.NewFromConfig(cfg, d.address, d.tune)
	d.options = d.s3.Options()
	if d.options.Region == "" {
		return api.BadInput("the region of %s is not known; set AWS_REGION, or add ?region=REGION to the root", d.name())
	}
	d.server = "AWS in " + d.options.Region
	if d.options.BaseEndpoint == nil {
		return nil
	}
	endpoint, err := url.Parse(*d.options.BaseEndpoint)
	if err != nil || endpoint.Host == "" {
		return api.BadInput("AWS_ENDPOINT_URL must be a URL such as https://s3.example.com")
	}
	d.server = endpoint.Redacted()
	return nil
}

func (d *Driver) address(o *s3.Options) {
	if d.root.Endpoint != "" {
		o.BaseEndpoint = aws.String(d.root.EndpointURL())
	}
	o.UsePathStyle = o.BaseEndpoint != nil
	if d.root.PathStyle != nil {
		o.UsePathStyle = *d.root.PathStyle
	}
	if o.BaseEndpoint != nil {
		if o.Region == "" {
			o.Region = "us-east-1" // A signature needs some region, and servers that have none accept this one.
		}
		return
	}
	o.EndpointOptions.DisableHTTPS = d.root.Insecure
	if d.root.DualStack {
		o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
	}
	if d.root.FIPS {
		o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
}

func (d *Driver) tune(o *s3.Options) {
	// Many servers other than AWS reject the checksums that the SDK adds by default.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.RetryMaxAttempts = 0
	o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.RateLimiter = d.patience.Attempts, ratelimit.None
		r.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
		r.Retryables = append(r.Retryables, retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}})
	})
	if buildable, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = buildable.WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost, t.MaxConnsPerHost = mostConnections, mostConnections, mostConnections
			t.ResponseHeaderTimeout = time.Minute
			t.TLSClientConfig.InsecureSkipVerify = d.root.SkipVerify
		})
	}
	o.HTTPClient = meter{d, decompressor{o.HTTPClient}}
	d.signer = v4.NewSigner(func(s *v4.SignerOptions) { s.DisableURIPathEscaping = true })
	o.HTTPSignerV4 = signer{d.signer, &d.route}
}

// backoff returns a random wait that doubles with each attempt, up to five seconds.
func backoff(attempt int) time.Duration {
	longest := min(25*time.Millisecond<<min(attempt, 10), 5*time.Second)
	return longest/2 + rand.N(longest/2)
}

// meter sees every attempt of every request.
type meter struct {
	*Driver
	next s3.HTTPClient
}

func (m meter) Do(r *http.Request) (*http.Response, error) {
	response, err := m.next.Do(r)
	m.mu.Lock()
	defer m.mu.Unlock()
	operation := middleware.GetOperationName(r.Context())
	switch operation {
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
	if operation == "ListObjectsV2" && response.StatusCode == http.StatusOK {
		m.software = response.Header.Get("Server")
		complete := listsCompletely(m.software, r.URL.Hostname(), m.root.Bucket)
		m.sawComplete, m.sawOther = m.sawComplete || complete, m.sawOther || !complete
	}
	m.sawVersions = m.sawVersions || showsVersions(response.Header)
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

func (d *Driver) Requests() api.BucketRequests {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.requests
}

// Now lets the local clock supply the fraction if the two clocks agree, because a Date header has only whole seconds.
func (d *Driver) Now() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	local := time.Now()
	earliest := d.date.Add(local.Sub(d.dated))
	ahead := local.Sub(earliest)
	if d.date.IsZero() || ahead >= 0 && ahead <= time.Second {
		return local.Round(0)
	}
	return earliest
}

func (d *Driver) Traits() driver.Traits {
	d.mu.Lock()
	defer d.mu.Unlock()
	complete := d.sawComplete && !d.sawOther
	if d.root.Listings != "" {
		complete = d.root.Listings == store.ListingsComplete
	}
	return driver.Traits{Dated: !d.date.IsZero(), NamesVersions: d.sawVersions, CompleteListings: complete, Unmetered: d.software == minIO}
}

func (d *Driver) Server() string { return d.server }

// name returns the root without its settings, for messages.
func (d *Driver) name() string {
	return store.Root{Location: store.Location{Bucket: d.root.Bucket, Dir: d.root.Dir}}.String()
}

var errCutOff = errors.New("the bucket's answer was cut off")

// retrying makes a call within the driver's time limit. The SDK repeats a request that fails, and this repeats one whose
// answer began well but turned out to be incomplete.
func (d *Driver) retrying(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, d.patience.Call)
	defer cancel()
	for attempt := 1; ; attempt++ {
		err := call(ctx)
		_, garbled := errors.AsType[*smithy.DeserializationError](err)
		incomplete := garbled || errors.Is(err, errIncomplete) || errors.Is(err, errCutOff)
		if !incomplete || attempt == 3 || sleep.For(ctx, backoff(attempt)) != nil {
			return err
		}
	}
}
