package job

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
)

func TestJobIsHalfDoneUnlessItSucceededOrNeverRan(t *testing.T) {
	for name, c := range map[string]struct {
		pod   string
		proof *executor.Termination
		want  bool
	}{
		"never granted":           {"", nil, false},
		"never scheduled":         {"pod", &executor.Termination{}, false},
		"succeeded":               {"pod", &executor.Termination{Ran: true}, false},
		"failed":                  {"pod", &executor.Termination{Ran: true, ExitCode: 1}, true},
		"exited 0 on being asked": {"pod", &executor.Termination{Ran: true, Interrupted: true}, true},
		"unaccounted for":         {"pod", nil, true},
	} {
		why := halfDone(&activities.Operation{Operation: &ledger.Operation{PodUID: c.pod, Termination: c.proof}})
		require.Equal(t, c.want, why != "", "%s: %s", name, why)
	}
}
