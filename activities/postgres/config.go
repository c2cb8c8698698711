// Package postgres is the kind of target that is a PostgreSQL StatefulSet with pgBackRest backups.
package postgres

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube/patroni"
	"github.com/drydock-ops/drydock/kube/stop"
)

// Config is a postgres target in the worker's configuration.
type Config struct {
	Namespace   string `json:"namespace"`
	StatefulSet string `json:"statefulSet"`
	// Volume is the claim template, or the pod's volume, that holds the data.
	Volume string `json:"volume"`
	// Container is the database's, where several mount the volume.
	Container string `json:"container,omitempty"`
	// DataDirectory is PGDATA as the container sees it. The default is its variable of that name.
	DataDirectory string `json:"dataDirectory,omitempty"`
	// Image has PostgreSQL and pgBackRest. The default is the container's.
	Image string `json:"image,omitempty"`
	// Replicas is what the target ends at when another's backups are restored into it.
	Replicas int32           `json:"replicas,omitempty"`
	Patroni  *patroni.Config `json:"patroni,omitempty"`
	// OperatorPaused says that the controller that owns the StatefulSet leaves it alone during a restore.
	OperatorPaused bool `json:"operatorPaused,omitempty"`
	// ReadyTimeout is how long the members may take to serve the restored data before the restore fails.
	ReadyTimeout api.Duration `json:"readyTimeout,omitempty"`
	// Workloads are stopped along with the database, such as a CronJob that mounts its volume.
	Workloads []stop.Workload `json:"workloads,omitempty"`

	Stanza     string     `json:"stanza,omitempty"`
	Repository Repository `json:"repository,omitzero"`
	// KeepOld is how long the old data stays. With none, it stays until it is discarded.
	KeepOld api.Duration `json:"keepOld,omitempty"`
	Drill   Drill        `json:"drill,omitzero"`

	Programs   string               `json:"programs,omitempty"`
	Superuser  string               `json:"superuser,omitempty"`
	Processes  int                  `json:"processes,omitempty"`
	Parameters map[string]string    `json:"parameters,omitempty"`
	Assertions []postgres.Assertion `json:"assertions,omitempty"`

	// Resources are the executor's.
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	Timeouts  activities.Timeouts         `json:"timeouts,omitzero"`
}

// Repository is where a target's backups are.
type Repository struct {
	// Claim holds the repository, in the directory Path.
	Claim string `json:"claim,omitempty"`
	Path  string `json:"path,omitempty"`
	// TemporaryHost serves the claim from a pod of its own, so that it need not attach to the executor's node.
	TemporaryHost bool `json:"temporaryHost,omitempty"`
	// Secret has pgBackRest's *.conf files, and whatever they name. They appear in SecretPath.
	Secret     string `json:"secret,omitempty"`
	SecretPath string `json:"secretPath,omitempty"`
	// Number is the N of pgBackRest's repoN options.
	Number int `json:"number,omitempty"`
}

// Drill is a drill's scratch volume: a claim of this size, or with none, the node's own disk.
type Drill struct {
	Size         *resource.Quantity `json:"size,omitempty"`
	StorageClass *string            `json:"storageClass,omitempty"`
	// SkipRepository leaves out "pgbackrest verify", which reads every backup.
	SkipRepository bool `json:"skipRepository,omitempty"`
}

var (
	stanzaName    = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	parameterName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.]*$`)
)

func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// Validate returns BadInput if the target is wrong in itself.
func (c Config) Validate() error {
	switch {
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return api.BadInput("namespace must name the database's namespace, and is %q", c.Namespace)
	case !isName(c.StatefulSet):
		return api.BadInput("statefulSet must name the database's StatefulSet, and is %q", c.StatefulSet)
	case !isName(c.Volume):
		return api.BadInput("volume must name the StatefulSet's claim template or volume that holds the data, and is %q", c.Volume)
	case c.DataDirectory != "" && !path.IsAbs(c.DataDirectory), c.Programs != "" && !path.IsAbs(c.Programs):
		return api.BadInput("dataDirectory and programs must be absolute paths in the database's container")
	case c.Replicas < 0 || c.Processes < 0:
		return api.BadInput("replicas and processes cannot be negative")
	case c.Patroni != nil && !isName(c.Patroni.Scope):
		return api.BadInput("patroni.scope must be the scope in Patroni's configuration, and is %q", c.Patroni.Scope)
	case c.Drill.Size != nil && c.Drill.Size.Sign() <= 0, c.Drill.Size == nil && c.Drill.StorageClass != nil:
		return api.BadInput("drill.size must be the size of the scratch volume, such as 100Gi")
	}
	if err := c.validateWorkloads(); err != nil {
		return err
	}
	for name := range c.Parameters {
		if !parameterName.MatchString(name) || strings.HasPrefix(strings.ToLower(name), "recovery_target") {
			return api.BadInput("parameters: %q is not a setting that can be given", name)
		}
	}
	for i, a := range c.Assertions {
		if sql := strings.TrimSpace(a.SQL); a.Name == "" || sql == "" || sql[0] == '\\' {
			return api.BadInput("assertions: number %d needs a name, and sql that gives one true", i+1)
		}
	}
	// A target that is only restored into has no backups.
	if c.Stanza == "" && c.Repository == (Repository{}) {
		return nil
	}
	if !stanzaName.MatchString(c.Stanza) {
		return api.BadInput("stanza must name pgBackRest's stanza, and is %q", c.Stanza)
	}
	return c.Repository.validate()
}

// stopped are the workloads that a restore stops, the database first.
func (c Config) stopped() []stop.Workload {
	return append([]stop.Workload{{Kind: stop.StatefulSet, Name: c.StatefulSet}}, c.Workloads...)
}

func (c Config) validateWorkloads() error {
	// The admission policy names each one.
	const most = 63
	if len(c.Workloads) > most {
		return api.BadInput("a target has at most %d workloads beside its database", most)
	}
	for i, workload := range c.Workloads {
		if err := workload.Validate(); err != nil {
			return api.BadInput("workloads[%d]: %v", i, err)
		}
		if slices.Contains(c.stopped()[:i+1], workload) {
			return api.BadInput("workloads: %s is listed twice, or is the database itself", workload)
		}
	}
	return nil
}

func (r Repository) validate() error {
	switch {
	case r.Claim == "" && r.Secret == "":
		return api.BadInput("repository needs a claim that holds it, or a secret with pgBackRest's configuration")
	case r.Claim != "" && !isName(r.Claim), r.Secret != "" && !isName(r.Secret):
		return api.BadInput("repository: claim and secret must be names of objects in the target's namespace")
	case r.Claim == "" && (r.Path != "" || r.TemporaryHost):
		return api.BadInput("repository: path and temporaryHost need a claim")
	case r.Path != "" && !filepath.IsLocal(r.Path):
		return api.BadInput("repository.path must lead from the root of the claim to a directory in it, and is %q", r.Path)
	case r.SecretPath != "" && (r.Secret == "" || !path.IsAbs(r.SecretPath)):
		return api.BadInput("repository.secretPath must be the absolute path at which to mount the secret")
	case r.Number < 0 || r.Number > 256:
		return api.BadInput("repository.number must be the N of pgBackRest's repoN options, and is %d", r.Number)
	}
	return nil
}
