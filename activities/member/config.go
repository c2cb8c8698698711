// Package member retires the members of a clustered database without losing data or the quorum. It also holds the
// guard, a controller that starts a retirement when a member's pod or PVC is deleted. The package is part of Drydock's
// implementation and is not meant for other programs.
package member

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

// database describes one value of a target's backend field.
type database struct {
	open func(member.Access) member.Backend
	port int
	// secretKey is the default key of the password in the target's Secret.
	secretKey    string
	coordinators bool
	// joinByHand says how to fill the place of a member that is missing.
	joinByHand string
}

func (d database) joins() bool {
	_, joins := d.open(member.Access{}).(member.Joiner)
	return joins
}

var databases = map[string]database{
	"arangodb": {
		open: arangodb.New, port: arangodb.Port, secretKey: "token", coordinators: true,
		joinByHand: "start it under the ID of the Agent that it replaces",
	},
	"etcd": {
		open: etcd.New, port: etcd.Port, secretKey: "password",
		joinByHand: `start it with "--initial-cluster-state existing" and run "etcdctl member add NAME --peer-urls=URL", ` +
			`or "etcdctl member promote ID" if it is listed as a learner; if none is wanted, lower the StatefulSet's replicas`,
	},
	"valkey": {
		open: valkey.New, port: valkey.Port, secretKey: "password",
		joinByHand: `run "valkey-cli --cluster add-node NEW:PORT OTHER:PORT"; if none is wanted, lower the StatefulSet's replicas`,
	},
}

// Config is a members target in the worker's configuration.
type Config struct {
	// Namespace is the namespace of the members' pods. It is required.
	Namespace string `json:"namespace"`
	// Selector is a label selector that matches all the members of one database. It is required.
	Selector string `json:"selector"`
	// Coordinators is a label selector for the pods of ArangoDB's Coordinators. Other backends have none.
	Coordinators string `json:"coordinators,omitempty"`
	// Backend is valkey, etcd or arangodb. It is required.
	Backend string `json:"backend"`
	// Port is the client port. The default is 6379 for Valkey, 2379 for etcd and 8529 for ArangoDB.
	Port int `json:"port,omitempty"`
	// Container is the database's container, if the pod has several. The default is the one with Drydock's preStop hook, or
	// else the first.
	Container string `json:"container,omitempty"`
	// Volume is the data volume. The default is the pod's only PVC; if the container does not write to it, Drydock refuses
	// to delete it.
	Volume string `json:"volume,omitempty"`

	// Secret is the Secret that holds the password, or ArangoDB's JWT secret. It is read for each call, and never written to
	// Temporal's history, the ledger or a log.
	Secret string `json:"secret,omitempty"`
	// SecretKey is the key in that Secret. The default is password, or token for ArangoDB.
	SecretKey string `json:"secretKey,omitempty"`
	// Username is the user to log in as. The default is Valkey's default user, or root for etcd.
	Username string `json:"username,omitempty"`
	// TLS turns TLS on.
	TLS *TLS `json:"tls,omitempty"`

	// Guard starts a retirement whenever a member's pod or PVC is deleted. The default is true. "drydock member retire"
	// works without it.
	Guard *bool `json:"guard,omitempty"`
	// Replace joins a retired member's replacement to the database. The default is true, except for ArangoDB, which cannot
	// do it.
	Replace *bool `json:"replace,omitempty"`
	// ReplaceTimeout is how long joining the replacement may take. The default is 1h.
	ReplaceTimeout api.Duration `json:"replaceTimeout,omitempty"`
}

// TLS configures the connections to the members.
type TLS struct {
	// Secret names a Secret with ca.crt, and with tls.crt and tls.key if the members require a client certificate.
	Secret string `json:"secret,omitempty"`
	// ServerName is the name in a member's certificate, in which {pod} stands for the pod's name. The default is the
	// pod's IP address.
	ServerName string `json:"serverName,omitempty"`
}

func (c Config) guarded() bool { return c.Guard == nil || *c.Guard }

func (c Config) selects(set labels.Set) bool {
	selector, err := labels.Parse(c.Selector)
	return err == nil && selector.Matches(set)
}

// Validate checks the configuration without looking at the cluster. Its errors are api.BadInput.
func (c Config) Validate() error {
	db, known := databases[c.Backend]
	switch {
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return api.BadInput("namespace must be the namespace of the database's pods, not %q", c.Namespace)
	case !known:
		return api.BadInput("backend must be one of %s, not %q", strings.Join(slices.Sorted(maps.Keys(databases)), ", "), c.Backend)
	case c.Port < 0 || c.Port > 65535:
		return api.BadInput("port: %d is not a port; use 1 to 65535, or leave it out for the database's default", c.Port)
	case !optionalName(c.Secret) || (c.TLS != nil && !optionalName(c.TLS.Secret)):
		return api.BadInput("secret must be the name of a Secret in namespace %s", c.Namespace)
	case c.Secret == "" && (c.SecretKey != "" || c.Username != ""):
		return api.BadInput("secretKey and username need a secret; set secret to the name of the Secret that holds the password")
	case c.Replace != nil && *c.Replace && !db.joins():
		return api.BadInput("replace: Drydock cannot join a replacement to %s; remove the field", c.Backend)
	case !db.coordinators && c.Coordinators != "":
		return api.BadInput("coordinators: %s has none; remove the field, which is only for arangodb", c.Backend)
	case db.coordinators && c.Username != "":
		return api.BadInput("username: %s authenticates with a JWT secret and has no user; remove the field", c.Backend)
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
