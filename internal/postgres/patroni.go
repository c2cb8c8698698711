package postgres

import (
	"os"
	"path/filepath"
	"regexp"

	"github.com/drydock-ops/drydock/api"
)

// patroniFile is the copy of its configuration that Patroni keeps in a data directory, wherever its state is.
const patroniFile = "patroni.dynamic.json"

func hasPatroniFile(data string) bool {
	_, err := os.Lstat(filepath.Join(data, patroniFile))
	return err == nil
}

// patroniOptions matches the command line with which Patroni starts every server.
var patroniOptions = regexp.MustCompile(`"--config-file=.*"--cluster_name=.*"--wal_log_hints=`)

// startedByPatroni finds a Patroni that has no dynamic configuration, and so keeps no copy of one.
func startedByPatroni(data string) bool {
	options, _ := os.ReadFile(filepath.Join(data, "postmaster.opts")) // A database that has never run has no such file.
	return patroniOptions.Match(options)
}

// PatroniElsewhere is the refusal of a Patroni that cannot be paused, or made to forget the old database.
// It would not let the restored one lead.
func PatroniElsewhere(evidence, otherwise string) error {
	return api.Refused("%s, but the target leads to no state of it in Kubernetes. A Patroni that keeps its state in etcd, Consul or ZooKeeper cannot be restored here; "+
		"use its own bootstrap from pgBackRest. If it does use Kubernetes, set the target's patroni.scope and start it once%s", evidence, otherwise)
}

// checkPatroni objects to a data directory that is run by a Patroni of which Kubernetes knows nothing.
func (r *run) checkPatroni() error {
	var file string
	switch {
	case !r.NoPatroniState:
		return nil
	case hasPatroniFile(r.volume.data):
		file = patroniFile
	case startedByPatroni(r.volume.data):
		file = "postmaster.opts"
	default:
		return nil
	}
	return PatroniElsewhere(filepath.Join(r.Directory, file)+" on claim "+r.Claim+" shows that Patroni runs this database",
		". If Patroni is no longer used, delete that file")
}

// checkPatroniOfBackup does the same by the restored files, where the volume has no database to go by.
func (r *run) checkPatroniOfBackup(restored string) error {
	if !r.NoPatroniState || r.Clone || r.hadDatabase || !hasPatroniFile(restored) {
		return nil
	}
	return PatroniElsewhere(patroniFile+" in backup "+r.plan.backup.label+" shows that Patroni ran this database",
		". If Patroni is no longer used, restore into it from another target, with --into")
}
