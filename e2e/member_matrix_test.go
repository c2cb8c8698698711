//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	mb "github.com/drydock-ops/drydock/e2e/memberbed"
	at "github.com/drydock-ops/drydock/internal/member/arangodb/arangotest"
)

func TestMemberFaultMatrix(t *testing.T) {
	runMatrix(t, func(b *bed.Bed) subject {
		db := &mb.Set{Bed: b, Name: "db", Replicas: 2, Bare: true}
		cluster := memberArango(db, 1)
		m := db.Member(0)
		return subject{request: api.MemberRetireRequest{Target: "db", Pod: m.Name}, judge: func(result api.RawResult) {
			jobs := cluster.Jobs()
			require.LessOrEqual(b.T, len(jobs), 1)
			require.False(b.T, slices.ContainsFunc(jobs, func(job at.Job) bool { return job.Status == "ToDo" || job.Status == "Pending" }))
			if m.ClaimKept() {
				require.Equal(b.T, api.OutcomeCanceled, result.Outcome)
				require.True(b.T, m.Serves())
				return
			}
			cluster.With(func(s *at.State) { require.False(b.T, s.Holds(at.DBServer(0))) })
			m.AwaitGone()
		}}
	}, commonRows("Take", "MemberJudge", "MemberMove", "MemberRelease", "MemberForget"))
}
