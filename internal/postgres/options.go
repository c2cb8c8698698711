// Package postgres restores PostgreSQL from pgBackRest into a directory beside the old data, verifies the result, and
// only then swaps the two. It runs in the executor (a Job's pod), uses the programs of that pod's image, and knows
// nothing of Kubernetes.
package postgres

import (
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Options are the input of a restore, an undo, their checks, and Backups.
type Options struct {
	Operation string `json:"operation"`
	Place
	// Capacity, if set, is used as the free space of a volume that could not be mounted, because its PVC does not exist
	// yet or is ReadWriteOncePod.
	Capacity int64 `json:"capacity,omitempty"`

	Source     string     `json:"source"`
	Repository Repository `json:"repository"`
	To         string     `json:"to,omitempty"`
	Timeline   uint32     `json:"timeline,omitempty"`
	// Known identifies the source database as an earlier restore left it.
	Known Known `json:"known,omitzero"`
	// Standbys names the PVCs of the other members, and Peers are those of them that the executor has mounted.
	Standbys []string `json:"standbys,omitempty"`
	Peers    []Peer   `json:"peers,omitempty"`
	// Live is where the source database was when a drill began, if that is known.
	Live Position `json:"live,omitzero"`
	// MaxDataAge, if set, fails a drill whose newest data is older.
	MaxDataAge api.Duration `json:"maxDataAge,omitempty"`

	// Clone keeps the result from using its source's stanza and replication slots. Drill discards the result.
	Clone     bool         `json:"clone,omitempty"`
	Drill     bool         `json:"drill,omitempty"`
	Overwrite bool         `json:"overwrite,omitempty"`
	KeepOld   api.Duration `json:"keepOld,omitempty"`
	// NoPatroniState is set if no Patroni state for this database was found in Kubernetes.
	NoPatroniState bool `json:"noPatroniState,omitempty"`
	// VerifyRepository reads every backup and WAL segment of the stanza.
	VerifyRepository bool `json:"verifyRepository,omitempty"`

	Server Server `json:"server,omitzero"`
	// Undo is set for an undo, which takes its data from a member's volume instead of a backup.
	Undo *UndoOptions `json:"undo,omitempty"`
}

// NewReport returns the report of a restore that has not changed anything yet.
func (o Options) NewReport() api.PostgresRestoreReport {
	report := api.PostgresRestoreReport{Drill: o.Drill, Source: o.Source, To: o.To, Data: api.PostgresUnchanged, Warnings: []api.Warning{}}
	if o.Undo != nil {
		report.Undoes = o.Undo.Operation
	}
	return report
}

// Place says where a data directory is.
type Place struct {
	// Claim is the name of the PVC. It is used only in reports and messages.
	Claim string `json:"claim,omitempty"`
	// Directory is PGDATA, relative to the root of the volume.
	Directory string    `json:"directory"`
	Container Container `json:"container,omitzero"`
}

// Peer is another member's data directory, on a volume that is mounted read-only at Root.
type Peer struct {
	Root string `json:"root"`
	Place
}

// ReplaysUnarchived reports whether the restore goes on past the archive, with the WAL on the members' volumes.
func (o Options) ReplaysUnarchived() bool {
	point, err := api.ParsePostgresPoint(o.To)
	return err == nil && point == api.PostgresPoint{} && !o.Clone && !o.Drill
}

// Container says where the database's own container mounts its volumes. Symbolic links in the data directory use those
// paths.
type Container struct {
	DataDirectory string  `json:"dataDirectory,omitempty"`
	Mounts        []Mount `json:"mounts,omitempty"`
}

// Mount is a volume that the database's container mounts at Path. Dir is where the executor mounts it, or "" if it does
// not.
type Mount struct {
	Path string `json:"path"`
	Dir  string `json:"dir,omitempty"`
}

// Known is a database's system identifier and timeline.
type Known struct {
	SystemID string `json:"systemId,omitempty"`
	Timeline uint32 `json:"timeline,omitempty"`
}

// Repository says how pgBackRest reaches the backups.
type Repository struct {
	Stanza string `json:"stanza"`
	// Number is the N of pgBackRest's repoN options. The default is 1.
	Number int `json:"number,omitempty"`
	// ConfigDir is a directory of *.conf files, and Path is the repository's directory. One of them may be enough.
	ConfigDir string `json:"configDir,omitempty"`
	Path      string `json:"path,omitempty"`
	// Secret, if set, is a directory whose files are first copied into ConfigDir.
	Secret string `json:"secret,omitempty"`
	Host   *Host  `json:"host,omitempty"`
	// Variables names those of the process's variables that the target has set for pgBackRest.
	Variables []string `json:"variables,omitempty"`
}

// Host is a repository host that Serve runs.
type Host struct {
	Name string `json:"name"`
	Port int    `json:"port"`
	// Credentials is a directory with the files that NewCredentials returns.
	Credentials string `json:"credentials"`
	// Wait is how long the host may take to answer for the first time.
	Wait api.Duration `json:"wait"`
}

// Server says how the restored database is run and verified.
type Server struct {
	// Programs is the directory of the postgres program. It is needed only if that is neither on the PATH nor where
	// Debian or RPM packages install it.
	Programs string `json:"programs,omitempty"`
	// Superuser is a role of the restored database. The default is postgres, or else any superuser.
	Superuser string `json:"superuser,omitempty"`
	// Processes is how many files are restored, and relations checked, at a time.
	Processes  int               `json:"processes,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Assertions []Assertion       `json:"assertions,omitempty"`
}

// Assertion is a query that must return the single value true.
type Assertion struct {
	// Name is the check's name in the report.
	Name string `json:"name"`
	// Database is the database to connect to. The default is postgres.
	Database string `json:"database,omitempty"`
	// SQL is a read-only query that must return the single value true.
	SQL string `json:"sql"`
}

// These are the phases that a restore reports as progress. The data directory is untouched until PhaseOverwrite or
// PhaseSwap has been reported.
const (
	PhasePlan       = "plan"
	PhaseRepository = "verify the repository"
	PhaseOverwrite  = "remove the old data"
	PhaseRestore    = "restore files"
	PhaseOldData    = "prepare the old data"
	PhaseRecover    = "replay WAL"
	PhaseVerify     = "verify the database"
	PhaseSwap       = "swap"
)

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
