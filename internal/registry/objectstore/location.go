package objectstore

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

const scheme = "s3://"

// Location says where a registry's bucket is, and how to reach it. It holds no secret, because credentials come from
// the AWS SDK's usual sources. Its text form is s3://BUCKET/PREFIX?SETTING=VALUE, and the settings have the names that
// they have in the registry's storage.s3 section.
type Location struct {
	Bucket string
	// Prefix is the registry's rootdirectory. Slashes at either end do not matter.
	Prefix string
	// Region and Endpoint (regionendpoint) take precedence over the SDK's variables. An endpoint without a scheme uses
	// HTTPS, unless Insecure (secure=false) is set.
	Region, Endpoint string
	Insecure         bool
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
}

// IsRoot reports whether a registry's root names a bucket rather than a directory.
func IsRoot(root string) bool { return strings.HasPrefix(root, scheme) }

func (l *Location) texts() map[string]*string {
	return map[string]*string{"region": &l.Region, "regionendpoint": &l.Endpoint, "keyid": &l.KeyID, "objectacl": &l.ACL}
}

func (l *Location) switches() map[string]*bool {
	return map[string]*bool{"skipverify": &l.SkipVerify, "encrypt": &l.Encrypt, "usedualstack": &l.DualStack, "usefipsendpoint": &l.FIPS}
}

// Parse reads the text form of a Location. Its errors do not repeat the root, which may hold a secret by mistake.
func Parse(root string) (Location, error) {
	u, err := url.Parse(root)
	switch {
	case err != nil || !IsRoot(root) || u.Host == "" || u.Fragment != "":
		return Location{}, api.BadInput("the root must look like s3://BUCKET or s3://BUCKET/PREFIX")
	case u.User != nil:
		return Location{}, api.BadInput("the root must not hold credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead")
	case u.Port() != "":
		return Location{}, api.BadInput("%s is a server, but s3:// must be followed by the bucket's name; give the server in AWS_ENDPOINT_URL", u.Host)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Location{}, api.BadInput("the root's settings must look like ?region=eu-west-1&encrypt=true")
	}
	l := Location{Bucket: u.Host, Prefix: strings.Trim(u.Path, "/")}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if err := l.set(name, query.Get(name)); err != nil {
			return Location{}, err
		}
	}
	if endpoint, err := url.Parse(l.endpointURL()); l.Endpoint != "" && (err != nil || endpoint.Host == "" || endpoint.User != nil) {
		return Location{}, api.BadInput("regionendpoint must be a URL without credentials, such as https://s3.example.com")
	}
	return l, nil
}

func (l *Location) set(name, value string) error {
	on, err := strconv.ParseBool(value)
	switch text, flag := l.texts()[name], l.switches()[name]; {
	case text != nil:
		*text = value
		return nil
	case flag != nil:
		*flag = on
	case name == "secure":
		l.Insecure = !on
	case name == "forcepathstyle":
		l.PathStyle = &on
	case name == "accesskey", name == "secretkey":
		return api.BadInput("the root must not hold %s; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead", name)
	default:
		return api.BadInput("the root has the unknown setting %q; the settings are region, regionendpoint, forcepathstyle, "+
			"secure, skipverify, encrypt, keyid, objectacl, usedualstack and usefipsendpoint", name)
	}
	if err != nil {
		return api.BadInput("the root's setting %s must be true or false", name)
	}
	return nil
}

// String returns the text form, which --root takes.
func (l Location) String() string {
	query := url.Values{}
	for name, text := range l.texts() {
		if *text != "" {
			query.Set(name, *text)
		}
	}
	for name, flag := range l.switches() {
		if *flag {
			query.Set(name, "true")
		}
	}
	if l.Insecure {
		query.Set("secure", "false")
	}
	if l.PathStyle != nil {
		query.Set("forcepathstyle", strconv.FormatBool(*l.PathStyle))
	}
	return (&url.URL{Scheme: "s3", Host: l.Bucket, Path: strings.Trim(l.Prefix, "/"), RawQuery: query.Encode()}).String()
}

// key returns the key of a name below the root.
func (l Location) key(name string) string {
	if l.Prefix == "" {
		return name
	}
	return l.Prefix + "/" + name
}

func (l Location) endpointURL() string {
	switch {
	case l.Endpoint == "" || strings.Contains(l.Endpoint, "://"):
		return l.Endpoint
	case l.Insecure:
		return "http://" + l.Endpoint
	}
	return "https://" + l.Endpoint
}
