// Package postgres implements the operations on a PostgreSQL StatefulSet that has pgBackRest backups: listing them, restoring
// it, and putting back or discarding the old data that a restore keeps. A "member" is one pod of the StatefulSet, and an
// "executor" is the pod of a Job that does the work. The package is part of Drydock's implementation and is not meant for other programs.
package postgres

import (
	"cmp"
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
	"github.com/drydock-ops/drydock/kube/postgres/patroni"
	"github.com/drydock-ops/drydock/kube/stop"
)

// Config is a postgres target in the worker's configuration.
type Config struct {
	// Namespace is the database's namespace. It is required.
	Namespace string `json:"namespace"`
	// StatefulSet is the database's StatefulSet. A target without one has only a repository, and cannot be restored in
	// place.
	StatefulSet string `json:"statefulSet,omitempty"`
	// Volume is the volumeClaimTemplate, or the pod's volume, that holds the data. It is required with statefulSet.
	Volume string `json:"volume,omitempty"`
	// Container is the database's container. The executor runs with its security context. The default is the first that
	// mounts the volume read-write.
	Container string `json:"container,omitempty"`
	// DataDirectory is the data directory, as the container sees it. Except for a drill, it must not be the root of the
	// volume. The default is the container's PGDATA variable.
	DataDirectory string `json:"dataDirectory,omitempty"`
	// Image is the executor's image, which must have PostgreSQL and pgBackRest. The default is the container's image.
	Image string `json:"image,omitempty"`
	// SecurityContext is the security context of the executor's pod, for a target without a StatefulSet.
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	// Replicas is the StatefulSet's replica count after a restore --into this target. By default it is unchanged, but at
	// least 1.
	Replicas int32 `json:"replicas,omitempty"`
	// Patroni must be set if the database runs under Patroni.
	Patroni *patroni.Config `json:"patroni,omitempty"`
	// OperatorPaused allows a restore in place under an operator that you have paused.
	OperatorPaused bool `json:"operatorPaused,omitempty"`
	// ReadyTimeout is how long the pods may take to serve the restored data. The default is 10m, plus for each standby the
	// time that restoring the files took.
	ReadyTimeout api.Duration `json:"readyTimeout,omitempty"`
	// Workloads lists other workloads to stop as well. The restore is refused if any workload that is not listed writes to a
	// member's volume.
	Workloads []stop.Workload `json:"workloads,omitempty"`

	// Stanza is pgBackRest's stanza. A target that only receives another's backups needs none.
	Stanza string `json:"stanza,omitempty"`
	// Repository is where the backups are.
	Repository Repository `json:"repository,omitzero"`
	Access
	// KeepOld is how long the data that a restore replaces is kept. By default it stays until it is discarded.
	KeepOld api.Duration `json:"keepOld,omitempty"`
	// Drill has the settings for test restores.
	Drill Drill `json:"drill,omitzero"`

	// Programs is the directory of the postgres program in the image. By default it is found from the backup's version.
	Programs string `json:"programs,omitempty"`
	// Superuser is the role that runs the checks. The default is postgres. If that is no superuser that can log in, the
	// database's oldest such role is used.
	Superuser string `json:"superuser,omitempty"`
	// Processes is how many files are restored, and relations checked, at a time. The default is 1.
	Processes int `json:"processes,omitempty"`
	// Parameters are settings for the temporary server that replays the WAL and is checked, such as
	// shared_preload_libraries. That server ignores the backup's configuration files, but the restored database keeps them.
	Parameters map[string]string `json:"parameters,omitempty"`
	// Assertions are your own checks of the restored database.
	Assertions []postgres.Assertion `json:"assertions,omitempty"`

	// Resources are the executor's resource requests and limits.
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	// Timeouts say how long the steps may take. A timeout never makes Drydock assume that the executor has stopped.
	Timeouts activities.Timeouts `json:"timeouts,omitzero"`
}

// Repository is where a target's backups are.
type Repository struct {
	// Claim is the PVC that holds the repository. It is mounted read-only.
	Claim string `json:"claim,omitempty"`
	// Path is the repository's directory on that PVC. The default is its root.
	Path string `json:"path,omitempty"`
	// TemporaryHost serves the PVC over TLS from a temporary Deployment. Use it if the PVC cannot attach to the database's
	// node.
	TemporaryHost bool `json:"temporaryHost,omitempty"`
	// Secret is a Secret with pgBackRest's *.conf files, and any files that they refer to.
	Secret string `json:"secret,omitempty"`
	// SecretPath is where the Secret's files appear, readable only by the database's user. The default is /etc/pgbackrest.
	SecretPath string `json:"secretPath,omitempty"`
	// Number is the N of pgBackRest's repoN options. The default is 1.
	Number int `json:"number,omitempty"`
}

// Access is what an executor needs in order to read a repository in object storage.
type Access struct {
	// Env has variables for pgBackRest, in the form of a container's env. Secrets must come from valueFrom.
	Env []corev1.EnvVar `json:"env,omitempty"`
	// ServiceAccountName is the executor's service account, for a cloud identity. The default is that of the StatefulSet's
	// pods.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
}

// Drill configures test restores. Their scratch volume is a PVC of the given Size, or an emptyDir if Size is not set.
type Drill struct {
	// Size is the size of a drill's scratch PVC. Without it, a drill uses an emptyDir.
	Size *resource.Quantity `json:"size,omitempty"`
	// StorageClass is the storage class of that PVC.
	StorageClass *string `json:"storageClass,omitempty"`
	// SkipRepository leaves out "pgbackrest verify", which reads every backup and WAL segment.
	SkipRepository bool `json:"skipRepository,omitempty"`
	// MaxDataAge fails a drill without --to if both the last archived commit and the last backup are older than this.
	MaxDataAge api.Duration `json:"maxDataAge,omitempty"`
}

var (
	stanzaName    = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	parameterName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.]*$`)
)

func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// Validate returns a BadInput error for the mistakes that can be found without looking at the cluster.
func (c Config) Validate() error {
	switch {
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return api.BadInput("namespace must name the database's namespace, and is %q", c.Namespace)
	case c.DataDirectory != "" && !path.IsAbs(c.DataDirectory), c.Programs != "" && !path.IsAbs(c.Programs):
		return api.BadInput("dataDirectory and programs must be absolute paths in the database's container")
	case c.Replicas < 0 || c.Processes < 0:
		return api.BadInput("replicas and processes cannot be negative")
	case c.Patroni != nil && !isName(c.Patroni.Scope):
		return api.BadInput("patroni.scope must be the scope in Patroni's configuration, and is %q", c.Patroni.Scope)
	case c.Drill.Size != nil && c.Drill.Size.Sign() <= 0, c.Drill.Size == nil && c.Drill.StorageClass != nil:
		return api.BadInput("drill.size must be the size of the scratch volume, such as 100Gi")
	}
	if err := cmp.Or(c.validateDatabase(), c.validateWorkloads(), c.validateAccess()); err != nil {
		return err
	}
	for name := range c.Parameters {
		if !parameterName.MatchString(name) || strings.HasPrefix(strings.ToLower(name), "recovery_target") {
			return api.BadInput("parameters: %q is not a setting that a target may give; "+
				"use a PostgreSQL parameter's name, and choose the recovery target with --to", name)
		}
	}
	for i, a := range c.Assertions {
		sql := strings.TrimSpace(a.SQL)
		if a.Name == "" || sql == "" || sql[0] == '\\' {
			return api.BadInput("assertions: number %d needs a name, and in sql a query that returns the single value true", i+1)
		}
	}
	// A target that only receives other targets' backups needs no stanza and no repository.
	if c.Stanza == "" && c.Repository == (Repository{}) {
		return nil
	}
	if !stanzaName.MatchString(c.Stanza) {
		return api.BadInput("stanza must name pgBackRest's stanza, and is %q", c.Stanza)
	}
	return c.Repository.validate(len(c.Env) > 0)
}

func (c Config) validateDatabase() error {
	described := c.Volume+c.Container+c.DataDirectory != "" || c.Patroni != nil || c.Replicas > 0 || len(c.Workloads) > 0
	switch {
	case c.StatefulSet == "" && !described && c.Stanza != "":
		if c.Image == "" || c.SecurityContext == nil {
			return api.BadInput("a target without a statefulSet needs an image with PostgreSQL and pgBackRest, " +
				"and a securityContext with a user that may read the repository, such as {runAsUser: 26}")
		}
	case !isName(c.StatefulSet):
		return api.BadInput("statefulSet must name the database's StatefulSet, and is %q; "+
			"a target that is only drilled needs stanza, repository, image and securityContext instead", c.StatefulSet)
	case !isName(c.Volume):
		return api.BadInput("volume must name the StatefulSet's volumeClaimTemplate or volume that holds the data, and is %q", c.Volume)
	case c.SecurityContext != nil:
		return api.BadInput("securityContext cannot be set together with statefulSet, " +
			"because the restored files must belong to the user of the StatefulSet's pods")
	}
	return nil
}

var (
	// backrestVariable matches pgBackRest's options for a repository and for the connection to it. Its other options
	// could change what a restore writes, and where.
	backrestVariable = regexp.MustCompile(`^PGBACKREST_(REPO\d*_\w+|IO_TIMEOUT|PROTOCOL_TIMEOUT|BUFFER_SIZE|SCK_\w+|TCP_\w+)$`)
	// secretVariable matches every option that pgBackRest marks as secure, and other programs' usual names for secrets.
	// pgBackRest ignores the case of an option's name.
	secretVariable = regexp.MustCompile(`(?i)(^|_)(KEY|SECRET|PASS|PASSWD|PASSWORD|PASSPHRASE|TOKEN|AZURE_ACCOUNT|AZURE_ENDPOINT)$`)
	// urlPassword matches a URL with a password, such as a proxy's.
	urlPassword = regexp.MustCompile(`^(\w+://)?[^/@:]*:[^/@]+@`)
)

func (a Access) validateAccess() error {
	if a.ServiceAccountName != "" && !isName(a.ServiceAccountName) {
		return api.BadInput("serviceAccountName must name a ServiceAccount in the target's namespace, and is %q", a.ServiceAccountName)
	}
	for i, v := range a.Env {
		// With repo1-gcs-key, the key is the path of a file.
		keyFile := strings.HasSuffix(v.Name, "_GCS_KEY") && path.IsAbs(v.Value)
		switch {
		case len(validation.IsCIdentifier(v.Name)) > 0, slices.ContainsFunc(a.Env[:i], func(earlier corev1.EnvVar) bool {
			return earlier.Name == v.Name
		}):
			return api.BadInput("env: number %d needs a name of its own, and has %q", i+1, v.Name)
		case v.Name == "TMPDIR", strings.HasPrefix(v.Name, "DRYDOCK_"), strings.HasPrefix(v.Name, "PG") && !backrestVariable.MatchString(v.Name):
			return api.BadInput("env: %s is not a variable that a target may set; "+
				"of pgBackRest's, those for the repository are allowed, such as PGBACKREST_REPO1_S3_BUCKET", v.Name)
		case v.Value != "" && v.ValueFrom != nil:
			return api.BadInput("env: %s has both value and valueFrom", v.Name)
		case v.Value != "" && secretVariable.MatchString(v.Name) && !keyFile, urlPassword.MatchString(v.Value):
			return api.BadInput("env: %s must come from a Secret, through valueFrom.secretKeyRef, "+
				"because a value would be stored in the ledger and shown in the Job", v.Name)
		}
	}
	return nil
}

// stopped returns the workloads that a restore stops, with the database first.
func (c Config) stopped() []stop.Workload {
	return append([]stop.Workload{{Kind: stop.StatefulSet, Name: c.StatefulSet}}, c.Workloads...)
}

func (c Config) validateWorkloads() error {
	// The ValidatingAdmissionPolicy that keeps writers out has to name each workload, which limits their number.
	const most = 63
	if len(c.Workloads) > most {
		return api.BadInput("workloads has %d entries, and a target may list at most %d", len(c.Workloads), most)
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

func (r Repository) validate(hasEnv bool) error {
	switch {
	case r.Claim == "" && r.Secret == "" && !hasEnv:
		return api.BadInput("repository needs a claim (the PVC that holds the backups) or a secret (a Secret with pgBackRest's " +
			"configuration), unless the target's env describes it")
	case r.Claim != "" && !isName(r.Claim), r.Secret != "" && !isName(r.Secret):
		return api.BadInput("repository: claim must name a PVC, and secret a Secret, in the target's namespace")
	case r.Claim == "" && (r.Path != "" || r.TemporaryHost):
		return api.BadInput("repository: path and temporaryHost need a claim; set repository.claim to the PVC that holds the backups")
	case r.Path != "" && !filepath.IsLocal(r.Path):
		return api.BadInput("repository.path must be a relative path inside the PVC, such as pgbackrest, and is %q", r.Path)
	case r.SecretPath != "" && (r.Secret == "" || !path.IsAbs(r.SecretPath)):
		return api.BadInput("repository.secretPath must be the absolute path at which to mount repository.secret, which must be set too")
	case r.Number < 0 || r.Number > 256:
		return api.BadInput("repository.number must be the N of pgBackRest's repoN options, and is %d", r.Number)
	}
	return nil
}
