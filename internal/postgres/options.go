// Package postgres restores PostgreSQL from pgBackRest beside the old data, proves the result, and only
// then puts it in place. It runs the programs of the image that it is in, and knows no Kubernetes.
package postgres

import (
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Options are the input of Check and Restore.
type Options struct {
	Operation string `json:"operation"`
	Place
	// Capacity, if set, stands in for a volume that is not mounted, because it does not exist yet or is in sole use.
	Capacity int64 `json:"capacity,omitempty"`

	Source     string     `json:"source"`
	Repository Repository `json:"repository"`
	To         string     `json:"to,omitempty"`
	Timeline   uint32     `json:"timeline,omitempty"`
	// Known is where an earlier restore left the source.
	Known Known `json:"known,omitzero"`

	// Clone keeps the result from archiving into its source's stanza. A Drill's result is thrown away.
	Clone     bool         `json:"clone,omitempty"`
	Drill     bool         `json:"drill,omitempty"`
	Overwrite bool         `json:"overwrite,omitempty"`
	KeepOld   api.Duration `json:"keepOld,omitempty"`
	// NoPatroniState is set if Kubernetes shows no Patroni for the data directory that is replaced.
	NoPatroniState bool `json:"noPatroniState,omitempty"`
	// VerifyRepository reads every backup and WAL segment of the stanza.
	VerifyRepository bool `json:"verifyRepository,omitempty"`

	Server Server `json:"server,omitzero"`
}

// Place is a data directory.
type Place struct {
	// Claim only names the volume in reports.
	Claim string `json:"claim,omitempty"`
	// Directory is PGDATA, from the root of the volume.
	Directory string    `json:"directory"`
	Container Container `json:"container,omitzero"`
}

// Container is how the database's own container sees its volumes. Links in the data directory are in its terms.
type Container struct {
	DataDirectory string  `json:"dataDirectory,omitempty"`
	Mounts        []Mount `json:"mounts,omitempty"`
}

// Mount is a directory that the database's container has at Path. The executor has it at Dir, if that is set.
type Mount struct {
	Path string `json:"path"`
	Dir  string `json:"dir,omitempty"`
}

// Known is a database's identity and timeline.
type Known struct {
	SystemID string `json:"systemId,omitempty"`
	Timeline uint32 `json:"timeline,omitempty"`
}

// Repository says how pgBackRest reaches the backups.
type Repository struct {
	Stanza string `json:"stanza"`
	// Number is the N of pgBackRest's repoN options. The default is 1.
	Number int `json:"number,omitempty"`
	// ConfigDir holds *.conf files, and Path is the repository's directory. Either may be enough.
	ConfigDir string `json:"configDir,omitempty"`
	Path      string `json:"path,omitempty"`
	// Secret, if set, is a directory whose files are first copied into ConfigDir.
	Secret string `json:"secret,omitempty"`
	Host   *Host  `json:"host,omitempty"`
}

// Host is a repository host that Serve runs.
type Host struct {
	Name string `json:"name"`
	Port int    `json:"port"`
	// Credentials is a directory with the files of NewCredentials.
	Credentials string `json:"credentials"`
	// Wait is how long the host may take to answer for the first time.
	Wait api.Duration `json:"wait"`
}

// Server is how the restored database is run and judged.
type Server struct {
	// Programs is the directory of postgres, where that is neither on the PATH nor in a usual place.
	Programs string `json:"programs,omitempty"`
	// Superuser is a role of the restored database. The default is postgres.
	Superuser string `json:"superuser,omitempty"`
	// Processes is how many files are restored, and relations checked, at a time.
	Processes  int               `json:"processes,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Assertions []Assertion       `json:"assertions,omitempty"`
}

// Assertion is a query that must give exactly one value, true.
type Assertion struct {
	Name string `json:"name"`
	// Database is postgres by default.
	Database string `json:"database,omitempty"`
	SQL      string `json:"sql"`
}

// The phases of progress, in order. The data directory is untouched until PhaseOverwrite or PhaseSwap
// has been reported.
const (
	PhasePlan       = "plan"
	PhaseRepository = "verify the repository"
	PhaseOverwrite  = "remove the old data"
	PhaseRestore    = "restore files"
	PhaseRecover    = "replay WAL"
	PhaseVerify     = "verify the database"
	PhaseSwap       = "swap"
)

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
