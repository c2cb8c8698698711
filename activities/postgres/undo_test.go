package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube/stop"
)

func TestPostgresUndoChecksChooseTheLastPrimarysData(t *testing.T) {
	found := func(claim string, primary bool, free int64) (check api.Result[api.PostgresRestoreReport]) {
		check.Report.Old = &api.PostgresOldData{Claim: claim, Primary: primary, Timeline: 1, Bytes: 100}
		check.Report.NeededBytes, check.FreeBytesBefore = 100, &free
		return check
	}
	type checks = []api.Result[api.PostgresRestoreReport]
	for name, c := range map[string]struct {
		checks         checks
		peers          []string
		unseen         bool
		claim, refusal string
	}{
		"the first member led":   {checks: checks{found("a", true, 0), found("b", false, 0)}, claim: "a"},
		"a standby has no room":  {checks: checks{found("a", true, 0), found("b", false, -1)}, refusal: "PVC b has 99 B free"},
		"another member led":     {checks: checks{found("a", false, 100), found("b", true, 0)}, peers: []string{"b"}, claim: "b"},
		"its data does not fit":  {checks: checks{found("a", false, 99), found("b", true, 0)}, peers: []string{"b"}, refusal: "PVC a"},
		"it is in another zone":  {checks: checks{found("a", false, 100), found("b", true, 0)}, refusal: "--timeline 1"},
		"nothing is kept":        {checks: checks{{}, {}}, refusal: "no member's volume"},
		"the volumes are in use": {checks: checks{{}, {}}, unseen: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := spec{Reachable: []string{"b"}, Unseen: c.unseen, Job: jobSpec{PeerClaims: c.peers}}
			s.Options.Claim, s.Options.Undo = "a", &postgres.UndoOptions{Operation: "op"}
			report, objection := judgeUndoChecks(s, c.checks)
			if c.refusal != "" {
				require.ErrorContains(t, objection, c.refusal)
				return
			}
			require.NoError(t, objection)
			if c.claim != "" {
				require.Equal(t, c.claim, report.Old.Claim)
			}
		})
	}
}

func TestPostgresUndoNeverStartsAStandbyWithTheReplacedData(t *testing.T) {
	for _, data := range []api.PostgresData{"", api.PostgresRestored} {
		f := finding{undo: true, data: data, stale: []string{"data-db-1"}}
		require.ErrorContains(t, f.objection("data-db-0"), "starts only the first member")
		to, _ := f.ending(false, stop.State{Replicas: 3}, 0, nil)
		require.EqualValues(t, 1, to.Replicas)
	}
}
