package store

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

const scheme = "s3://"

// Root is what --root takes: a Location, and for a bucket the way to reach it. It holds no secret, because credentials
// come from the AWS SDK's usual sources. The text form of a bucket's root is s3://BUCKET/PREFIX?SETTING=VALUE, and the
// settings have the names that they have in the registry's storage.s3 section.
type Root struct {
	Location
	// Region and the Location's Endpoint (regionendpoint) take precedence over the SDK's variables.
	Region string
	// Insecure (secure=false) makes an endpoint without a scheme use HTTP.
	Insecure bool
	// PathStyle (forcepathstyle) puts the bucket's name in the path of requests. If it is nil, that is done whenever
	// there is an endpoint.
	PathStyle *bool
	// SkipVerify accepts any TLS certificate from the bucket.
	SkipVerify bool
	// Encrypt asks for server-side encryption: with the KMS key KeyID if that is set, and otherwise with S3's own key.
	Encrypt bool
	KeyID   string
	// ACL (objectacl) is the canned ACL of the registry's objects.
	ACL string
	// DualStack (usedualstack) and FIPS (usefipsendpoint) choose among AWS's own endpoints.
	DualStack, FIPS bool
	// Listings is Drydock's own setting. If it is empty, the server's identity decides.
	Listings Listings
}

// Listings says whether a server's recursive listings can be trusted to omit nothing.
type Listings string

// A scan checks guarded listings against those of each directory, which takes more requests.
const (
	ListingsComplete Listings = "complete"
	ListingsGuarded  Listings = "guarded"
)

func (r *Root) texts() map[string]*string {
	return map[string]*string{"region": &r.Region, "regionendpoint": &r.Endpoint, "keyid": &r.KeyID, "objectacl": &r.ACL}
}

func (r *Root) switches() map[string]*bool {
	return map[string]*bool{"skipverify": &r.SkipVerify, "encrypt": &r.Encrypt, "usedualstack": &r.DualStack, "usefipsendpoint": &r.FIPS}
}

// ParseRoot reads the text form of a Root. Only a bucket's can be wrong. The errors do not repeat the text, which may hold
// a secret by mistake.
func ParseRoot(root string) (Root, error) {
	if !strings.HasPrefix(root, scheme) {
		return Root{Location: Location{Dir: root}}, nil
	}
	u, err := url.Parse(root)
	switch {
	case err != nil || u.Host == "" || u.Fragment != "":
		return Root{}, api.BadInput("the root must look like s3://BUCKET or s3://BUCKET/PREFIX")
	case u.User != nil:
		return Root{}, api.BadInput("the root must not hold credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead")
	case u.Port() != "":
		return Root{}, api.BadInput("%s is a server, but s3:// must be followed by the bucket's name; "+
			"give the server in AWS_ENDPOINT_URL", u.Host)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Root{}, api.BadInput("the root's settings must look like ?region=eu-west-1&encrypt=true")
	}
	r := Root{Location: Location{Bucket: u.Host, Dir: strings.Trim(u.Path, "/")}}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if err := r.set(name, query.Get(name)); err != nil {
			return Root{}, err
		}
	}
	endpoint, err := url.Parse(r.EndpointURL())
	if r.Endpoint != "" && (err != nil || endpoint.Host == "" || endpoint.User != nil) {
		return Root{}, api.BadInput("regionendpoint must be a URL without credentials, such as https://s3.example.com")
	}
	return r, nil
}

func (r *Root) set(name, value string) error {
	on, err := strconv.ParseBool(value)
	switch text, flag := r.texts()[name], r.switches()[name]; {
	case text != nil:
		*text = value
		return nil
	case flag != nil:
		*flag = on
	case name == "secure":
		r.Insecure = !on
	case name == "forcepathstyle":
		r.PathStyle = &on
	case name == "listings":
		r.Listings = Listings(value)
		if r.Listings != ListingsComplete && r.Listings != ListingsGuarded {
			return api.BadInput("the root's setting listings must be complete or guarded")
		}
		return nil
	case name == "accesskey", name == "secretkey":
		return api.BadInput("the root must not hold %s; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead", name)
	default:
		return api.BadInput("the root has the unknown setting %q; the settings are region, regionendpoint, forcepathstyle, "+
			"secure, skipverify, encrypt, keyid, objectacl, usedualstack, usefipsendpoint and listings", name)
	}
	if err != nil {
		return api.BadInput("the root's setting %s must be true or false", name)
	}
	return nil
}

// String returns the text form, which --root takes.
func (r Root) String() string {
	if !r.InBucket() {
		return r.Dir
	}
	query := url.Values{}
	for name, text := range r.texts() {
		if *text != "" {
			query.Set(name, *text)
		}
	}
	for name, flag := range r.switches() {
		if *flag {
			query.Set(name, "true")
		}
	}
	if r.Insecure {
		query.Set("secure", "false")
	}
	if r.Listings != "" {
		query.Set("listings", string(r.Listings))
	}
	if r.PathStyle != nil {
		query.Set("forcepathstyle", strconv.FormatBool(*r.PathStyle))
	}
	return (&url.URL{Scheme: "s3", Host: r.Bucket, Path: strings.Trim(r.Dir, "/"), RawQuery: query.Encode()}).String()
}

// EndpointURL returns the endpoint with its scheme, or "" if there is none.
func (r Root) EndpointURL() string {
	switch {
	case r.Endpoint == "" || strings.Contains(r.Endpoint, "://"):
		return r.Endpoint
	case r.Insecure:
		return "http://" + r.Endpoint
	}
	return "https://" + r.Endpoint
}
