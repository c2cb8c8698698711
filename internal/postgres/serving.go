package postgres

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// ServingOptions are the input of AwaitServing.
type ServingOptions struct {
	Place
	// SystemID is the restored database's.
	SystemID string `json:"systemId"`
	// Wait is how long the server may take.
	Wait api.Duration `json:"wait"`
}

// AwaitServing returns once a server that runs in another container is ready on the restored data
// directory. A pod that is ready does not show that: it may have no probe, or use another directory.
func AwaitServing(ctx context.Context, root string, o ServingOptions) error {
	v, err := openVolume(root, o.Place)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(o.Wait.Std())
	for {
		why := v.serves(o.SystemID)
		if why == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return api.Failed("%s on claim %s %v", o.Directory, o.Claim, why)
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// serves returns why no server is ready on the data directory with this database, or nil.
func (v *volume) serves(systemID string) error {
	switch live, _ := v.identity(); {
	case live.SystemID == "":
		return errors.New("has no database")
	case live.SystemID != systemID:
		return errors.New("has another database than the restored one")
	}
	switch status := serverStatus(v.data); status {
	case "ready", "standby":
		return nil
	case "":
		return errors.New("has no server running on it; if the pod's server uses another directory, correct the target's dataDirectory")
	default:
		return errors.New("has a server that is still " + status)
	}
}

// serverStatus is what the server of a data directory says of itself in its lock file, or "" if there is none.
func serverStatus(data string) string {
	const statusLine = 7
	text, _ := os.ReadFile(filepath.Join(data, "postmaster.pid")) // a server that has ended leaves no file
	lines := strings.Split(string(text), "\n")
	if len(lines) <= statusLine {
		return ""
	}
	return strings.TrimSpace(lines[statusLine])
}
