package postgres

import (
	"os"
	"path/filepath"
	"regexp"

	"github.com/drydock-ops/drydock/api"
)

// patroniFile is the copy of its dynamic configuration that Patroni keeps in a data directory, whichever store holds
// its state.
const patroniFile = "patroni.dynamic.json"

func hasPatroniFile(data string) bool {
	_, err := os.Lstat(filepath.Join(data, patroniFile))
	return err == nil
}

// patroniOptions matches the command line with which Patroni starts every server.
var patroniOptions = regexp.MustCompile(`"--config-file=.*"--cluster_name=.*"--wal_log_hints=`)

// startedByPatroni reports whether Patroni last started the server. It detects a Patroni that has no dynamic
// configuration, and therefore writes no patroniFile.
func startedByPatroni(data string) bool {
	options, _ := os.ReadFile(filepath.Join(data, "postmaster.opts")) // A database that has never run has no such file.
	return patroniOptions.Match(options)
}

// PatroniElsewhere returns the refusal for a Patroni whose state is not in Kubernetes. Drydock could neither pause it
// nor make it forget the old database, so it would never let the restored one become the leader.
func PatroniElsewhere(evidence, otherwise string) error {
	return api.Refused("%s, but Patroni's state was not found in Kubernetes. "+
		"Drydock cannot restore a Patroni cluster that keeps its state in etcd, Consul or ZooKeeper; "+
		"use Patroni's own bootstrap from pgBackRest. "+
		"If Patroni does use Kubernetes, set the target's patroni.scope and let Patroni start once%s", evidence, otherwise)
}

// checkPatroni refuses a data directory that shows signs of Patroni, if Kubernetes has no state of that Patroni.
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
	return PatroniElsewhere(filepath.Join(r.Directory, file)+" on PVC "+r.Claim+" shows that Patroni runs this database",
		". If Patroni is no longer used, delete that file")
}

// checkPatroniOfBackup makes the same check on the restored files, if the volume had no database to examine.
func (r *run) checkPatroniOfBackup(restored string) error {
	if !r.NoPatroniState || r.Clone || r.hadDatabase || !hasPatroniFile(restored) {
		return nil
	}
	return PatroniElsewhere(patroniFile+" in backup "+r.plan.backup.label+" shows that Patroni ran this database",
		". If Patroni is no longer used, restore into this target from another one, with --into")
}
