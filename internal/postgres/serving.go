package postgres

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/sleep"
)

// ServingOptions are the input of AwaitServing.
type ServingOptions struct {
	Place
	// SystemID is the system identifier of the restored database.
	SystemID string `json:"systemId"`
	// Wait is how long the server may take to become ready.
	Wait api.Duration `json:"wait"`
}

// AwaitServing returns once the server in the database's own pod is ready on the restored data directory. That the pod
// is Ready does not prove this, because it may have no readiness probe, or may use another directory.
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
			return api.Failed("%s on PVC %s %v", o.Directory, o.Claim, why)
		}
		if err := sleep.For(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// serves returns nil if a server is ready on the data directory and that holds the given database. Otherwise it says
// what is wrong.
func (v *volume) serves(systemID string) error {
	live, _ := v.identity()
	switch {
	case live == "":
		return errors.New("has no database")
	case live != systemID:
		return errors.New("has another database than the restored one")
	}
	status := serverStatus(v.data)
	switch status {
	case "ready", "standby":
		return nil
	case "":
		return errors.New("has no server running on it; if the pod's server uses another directory, correct the target's dataDirectory")
	default:
		return errors.New("has a server that is still " + status)
	}
}

// serverStatus returns the status that a server has written to postmaster.pid, such as "ready", or "" if there is none.
func serverStatus(data string) string {
	const statusLine = 7
	text, _ := os.ReadFile(filepath.Join(data, "postmaster.pid")) // A server that has shut down leaves no file.
	lines := strings.Split(string(text), "\n")
	if len(lines) <= statusLine {
		return ""
	}
	return strings.TrimSpace(lines[statusLine])
}
