// Package members is the kind of target that is the pods of a clustered database.
package members

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/internal/member/arangodb"
	"github.com/drydock-ops/drydock/internal/member/etcd"
	"github.com/drydock-ops/drydock/internal/member/valkey"
)

// database is a kind of database.
type database struct {
	open func(member.Access) member.Backend
	port int
	// secretKey is where its Secret usually has the password.
	secretKey    string
	coordinators bool
}

var databases = map[string]database{
	"arangodb": {open: arangodb.New, port: arangodb.Port, secretKey: "token", coordinators: true},
	"etcd":     {open: etcd.New, port: etcd.Port, secretKey: "password"},
	"valkey":   {open: valkey.New, port: valkey.Port, secretKey: "password"},
}

// Config is a members target in the worker's configuration.
type Config struct {
	Namespace string `json:"namespace"`
	// Selector picks the members' pods, and Coordinators the pods of ArangoDB's Coordinators.
	Selector     string `json:"selector"`
	Coordinators string `json:"coordinators,omitempty"`
	Backend      string `json:"backend"`
	Port         int    `json:"port,omitempty"`
	// Container and Volume are the database's, where a pod has several that could be.
	Container string `json:"container,omitempty"`
	Volume    string `json:"volume,omitempty"`

	// Secret has the password, or ArangoDB's JWT secret, under SecretKey.
	Secret    string `json:"secret,omitempty"`
	SecretKey string `json:"secretKey,omitempty"`
	Username  string `json:"username,omitempty"`
	TLS       *TLS   `json:"tls,omitempty"`

	// Guard is on unless it is false.
	Guard *bool `json:"guard,omitempty"`
}

// TLS says how to trust the members, and how to be known to them.
type TLS struct {
	// Secret has ca.crt, and tls.crt with tls.key if the members want a client's certificate.
	Secret string `json:"secret,omitempty"`
	// ServerName is the name in a member's certificate, with {pod} for its pod's. The default is its IP address.
	ServerName string `json:"serverName,omitempty"`
}

func (c Config) guarded() bool { return c.Guard == nil || *c.Guard }

// Validate returns BadInput if the target is wrong in itself.
func (c Config) Validate() error {
	db, known := databases[c.Backend]
	switch {
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return api.BadInput("namespace must name the members' namespace, and is %q", c.Namespace)
	case !known:
		return api.BadInput("backend must be one of %s, and is %q", strings.Join(slices.Sorted(maps.Keys(databases)), ", "), c.Backend)
	case c.Port < 0 || c.Port > 65535:
		return api.BadInput("port: %d is not a port", c.Port)
	case !optionalName(c.Secret) || (c.TLS != nil && !optionalName(c.TLS.Secret)):
		return api.BadInput("secret must be the name of a Secret in namespace %s", c.Namespace)
	case c.Secret == "" && (c.SecretKey != "" || c.Username != ""):
		return api.BadInput("secretKey and username need a secret")
	case !db.coordinators && c.Coordinators != "":
		return api.BadInput("coordinators: %s has none", c.Backend)
	case db.coordinators && c.Username != "":
		return api.BadInput("username: %s takes its JWT secret, and no user", c.Backend)
	case db.coordinators:
		if err := checkSelector("coordinators", c.Coordinators); err != nil {
			return err
		}
	}
	return checkSelector("selector", c.Selector)
}

func optionalName(name string) bool {
	return name == "" || len(validation.IsDNS1123Subdomain(name)) == 0
}

func checkSelector(field, text string) error {
	selector, err := labels.Parse(text)
	if err != nil {
		return api.BadInput("%s: %v", field, err)
	}
	if selector.Empty() {
		return api.BadInput("%s must pick pods by their labels, such as app=database", field)
	}
	return nil
}
