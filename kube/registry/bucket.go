package registry

import (
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// bucketDrivers are the two names of Distribution's S3 driver.
var bucketDrivers = []string{"s3", "s3aws"}

// urlMiddleware lists the storage middleware that only changes the URL to which a pull is redirected.
var urlMiddleware = []string{"cloudfront", "redirect", "rewrite"}

// bucketDriver returns the name under which the settings have the S3 driver, or "".
func (s settings) bucketDriver() string {
	for _, key := range s.keys("storage") {
		if slices.Contains(bucketDrivers, key) {
			return key
		}
	}
	return ""
}

// s3 returns one of the S3 driver's settings.
func (s settings) s3(name string) string { return s.text("storage." + s.bucketDriver() + "." + name) }

// bucketStore returns the bucket and the prefix that the settings name, whatever the endpoint.
func (s settings) bucketStore() store.Location {
	return store.Location{Bucket: s.s3("bucket"), Dir: strings.Trim(s.s3("rootdirectory"), "/")}
}

// BucketAt returns the store that a root such as s3://BUCKET/PREFIX names, or false if it is not such a root.
func BucketAt(root string) (store.Location, bool) {
	l, err := store.ParseRoot(root)
	return l.Location, err == nil && l.InBucket()
}

// fillBucket sets the root and the store of a registry that has the S3 driver.
func (r *Registry) fillBucket() error {
	if err := r.checkBucket(); err != nil {
		return err
	}
	location, err := r.location()
	if err != nil {
		return err
	}
	if _, err := store.ParseRoot(location.String()); err != nil {
		return api.Refused("the registry's storage.s3 settings cannot be used: %v", err)
	}
	if onLoopback(location.Endpoint) {
		return api.Refused("the registry's regionendpoint %s is inside its own pod, where Drydock's Job cannot reach it; "+
			"give the address of a Service", location.Endpoint)
	}
	r.Root = location.String()
	r.Store, _ = BucketAt(r.Root)
	return nil
}

func (r *Registry) checkBucket() error {
	s, location := r.settings, r.settings.bucketStore()
	section := "REGISTRY_STORAGE_" + strings.ToUpper(s.bucketDriver())
	switch {
	case slices.Contains(s.keys("storage"), "filesystem"):
		return api.Refused("the registry's settings have both storage.filesystem and storage.s3; remove the one that it does not use")
	case r.Assumed && r.env["REGISTRY_STORAGE"] == nil && r.env[section] == nil:
		return api.Refused("the registry's configuration is inside its image, and may have storage.s3 settings that Drydock cannot read; " +
			"mount it from a ConfigMap or a Secret, or set REGISTRY_STORAGE=s3 so that only variables count")
	case location.Bucket == "":
		return api.Refused("the registry's storage driver is s3, but its settings name no bucket; set %s_BUCKET", section)
	case location.Dir != strings.Trim(path.Clean("/"+location.Dir), "/"):
		return api.Refused("the registry's rootdirectory %s has an empty part, . or .., which S3 clients treat differently; "+
			"write it as the bucket lists it", s.s3("rootdirectory"))
	}
	return checkMiddleware(s)
}

func checkMiddleware(s settings) error {
	all, _ := s.get("middleware.storage").([]any)
	for _, entry := range all {
		name, _ := entry.(string) // A variable such as REGISTRY_MIDDLEWARE_STORAGE_0_NAME leaves only the name.
		if section, ok := entry.(map[string]any); ok {
			name = settings(section).text("name")
		}
		if !slices.Contains(urlMiddleware, name) {
			return api.Refused("the registry has the storage middleware %q, which may change where or how its data is stored; "+
				"Drydock accepts only %s",
				name, strings.Join(urlMiddleware, ", "))
		}
	}
	return nil
}

// location reads the settings as the registry's own version does. An image that does not show its version is given the
// settings as they are written, and path style if it has an endpoint and no forcepathstyle, which most servers accept.
func (r *Registry) location() (store.Root, error) {
	s, place := r.settings, r.settings.bucketStore()
	on := map[string]bool{"secure": true, "v4auth": true}
	for _, name := range []string{"secure", "v4auth", "skipverify", "encrypt", "forcepathstyle", "usedualstack", "usefipsendpoint"} {
		if s.s3(name) == "" {
			continue
		}
		var err error
		if on[name], err = strconv.ParseBool(s.s3(name)); err != nil {
			return store.Root{}, api.Refused("the registry's setting storage.s3.%s must be true or false", name)
		}
	}
	if !on["v4auth"] {
		return store.Root{}, api.Refused("the registry has storage.s3.v4auth: false, and Drydock signs requests only with version 4; " +
			"remove that setting if the server accepts version 4")
	}
	l := store.Root{
		Location: store.Location{Bucket: place.Bucket, Dir: place.Dir, Endpoint: s.s3("regionendpoint")},
		Region:   s.s3("region"), Insecure: !on["secure"],
		SkipVerify: on["skipverify"], Encrypt: on["encrypt"], KeyID: s.s3("keyid"), ACL: s.s3("objectacl"),
	}
	version := majorVersion(r.Container.Image)
	if version == "2" {
		return l, nil // 2.8 has none of the settings below, and uses path style exactly when it has an endpoint.
	}
	l.DualStack, l.FIPS = on["usedualstack"], on["usefipsendpoint"]
	if version == "3" || s.s3("forcepathstyle") != "" {
		l.PathStyle = new(on["forcepathstyle"])
	}
	return l, nil
}

// majorVersion returns the first number in the tag of an official image or of a copy of one, and otherwise "".
func majorVersion(image string) string {
	repository, tag := splitImage(image)
	if !namedLikeOfficial(repository) {
		return ""
	}
	major, _, _ := strings.Cut(strings.TrimPrefix(tag, "v"), ".")
	return major
}

func namedLikeOfficial(repository string) bool {
	return path.Base(repository) == "registry" || path.Base(repository) == "distribution"
}

func onLoopback(endpoint string) bool {
	if !strings.Contains(endpoint, "://") {
		endpoint = "//" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || ip.IsLoopback()
}
