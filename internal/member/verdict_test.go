package member

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func voter(others, healthy, seats int) *Standing {
	return &Standing{Identity: Identity{Role: api.MemberVoting}, Others: others, Healthy: healthy, Seats: seats}
}

func holder(needed, available int) *Standing {
	return &Standing{Identity: Identity{Role: api.MemberData}, Holds: 7, Unit: "shards", Needed: needed, Available: available}
}

func TestMemberVerdicts(t *testing.T) {
	const release, refuse, remove, move = api.MemberRelease, api.MemberRefuse, api.MemberRemove, api.MemberMove
	for name, c := range map[string]struct {
		Situation
		want Verdict
	}{
		"a plain restart":                 {Situation{PodDeleted: true, VolumeBound: true}, Verdict{release, "plain restart", false}},
		"cordoned, the volume can follow": {Situation{PodDeleted: true, NodeCordoned: true}, Verdict{release, "plain restart", false}},
		"cordoned, nothing deleted":       {Situation{NodeCordoned: true, VolumeBound: true}, Verdict{release, "plain restart", false}},
		"a restart with a bad target":     {Situation{PodDeleted: true, Obstacle: "which volume"}, Verdict{release, "plain restart", false}},
		"the workload is deleted": {
			Situation{PodDeleted: true, ClaimDeleted: true, WorkloadDeleted: true}, Verdict{release, "whole workload", false},
		},
		"its container is down":         {Situation{ClaimDeleted: true, Down: "crashed"}, Verdict{release, "has failed: crashed", true}},
		"its database gave it up":       {Situation{ClaimDeleted: true, Standing: &Standing{Failed: true}}, Verdict{release, "has failed", true}},
		"it terminated first":           {Situation{PodDeleted: true, Begun: true, Terminated: true}, Verdict{release, "terminated before", true}},
		"the database is not asked yet": {Situation{ClaimDeleted: true}, Verdict{}},
		"the database does not answer":  {Situation{ClaimDeleted: true, Obstacle: "no answer"}, Verdict{refuse, "no answer", false}},
		"drained": {
			Situation{PodDeleted: true, NodeCordoned: true, VolumeBound: true, Standing: holder(2, 2)}, Verdict{move, "bound to that node", false},
		},
		"its PVC is deleted":          {Situation{ClaimDeleted: true, Standing: holder(1, 2)}, Verdict{move, "holds 7 shards", false}},
		"an emptyDir":                 {Situation{PodDeleted: true, DiesWithPod: true, Standing: holder(1, 2)}, Verdict{move, "deleted with its pod", false}},
		"uncordoned halfway":          {Situation{PodDeleted: true, Begun: true, Standing: holder(1, 2)}, Verdict{move, "has begun", false}},
		"too few for the factor":      {Situation{Requested: true, Standing: holder(3, 2)}, Verdict{refuse, "needs 3, and 2 can take it", false}},
		"a failed member is asked to": {Situation{Requested: true, Down: "crashed"}, Verdict{refuse, "cannot be emptied", false}},
		"one voter of three":          {Situation{Requested: true, Standing: voter(2, 2, 2)}, Verdict{remove, "2 of the other 2", false}},
		"one of three, another down": {
			Situation{Requested: true, Standing: voter(2, 1, 2)}, Verdict{refuse, "needs 2 healthy voting members, and 1", false},
		},
		"one of five, another down":      {Situation{Requested: true, Standing: voter(4, 3, 4)}, Verdict{remove, "3 of the other 4", false}},
		"one of two, giving up its seat": {Situation{Requested: true, Standing: voter(1, 1, 1)}, Verdict{remove, "", false}},
		"one of two fixed seats":         {Situation{Requested: true, Standing: voter(1, 1, 2)}, Verdict{refuse, "quorum", false}},
		"the last voter":                 {Situation{Requested: true, Standing: voter(0, 0, 0)}, Verdict{refuse, "the last", false}},
		"removed, and so stopped": {
			Situation{ClaimDeleted: true, Emptied: true, Down: "exited", Standing: voter(0, 0, 0)}, Verdict{remove, "empty already", false},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := Judge(c.Situation)
			require.Contains(t, got.Reason, c.want.Reason)
			got.Reason = c.want.Reason
			require.Equal(t, c.want, got)
		})
	}
}

func TestMemberNoSituationLosesDataUnannounced(t *testing.T) {
	for bits := range 1 << 10 {
		var s Situation
		for i, flag := range []*bool{
			&s.Requested, &s.Begun, &s.PodDeleted, &s.WorkloadDeleted, &s.ClaimDeleted,
			&s.DiesWithPod, &s.NodeCordoned, &s.VolumeBound, &s.Terminated, &s.Emptied,
		} {
			*flag = bits>>i&1 == 1
		}
		for _, s.Standing = range []*Standing{nil, voter(2, 1, 2), holder(3, 2), holder(1, 2)} {
			v := Judge(s)
			if v.Action == api.MemberRelease && s.Loss() != "" && !s.WorkloadDeleted {
				require.True(t, v.Warn && s.Terminated, "%+v", s)
			}
			if v.Action.Empties() {
				require.True(t, s.Requested || s.Begun || s.PodDeleted || s.ClaimDeleted, "%+v", s)
				require.True(t, s.Emptied || s.Standing.Needed == 1, "%+v", s)
			}
		}
	}
}

func TestLearnerIsRemovedOnlyWhileItsClusterHasAQuorum(t *testing.T) {
	for healthy, want := range []api.MemberAction{api.MemberRefuse, api.MemberRemove} {
		standing := Standing{Identity: Identity{Role: api.MemberLearner}, Healthy: healthy}
		require.Equal(t, want, Judge(Situation{Requested: true, Standing: &standing}).Action)
	}
}

func TestSeatIsNotShrunkByAnEarlierPartialMove(t *testing.T) {
	whole, rest := Seat{Slots: "0-9", Size: 10}, Seat{Slots: "5-9", Size: 5}
	require.Equal(t, whole, rest.After(whole))
	require.Equal(t, whole, whole.After(Seat{}))
}

func TestGuardRemovesNoVoterWhileAReplacementIsMissing(t *testing.T) {
	short, data := voter(1, 1, 1), holder(1, 1)
	short.Vacancy, data.Vacancy = "one is missing", "one is missing"
	require.Equal(t, api.MemberRefuse, Judge(Situation{ClaimDeleted: true, Standing: short}).Action)
	require.Equal(t, api.MemberMove, Judge(Situation{ClaimDeleted: true, Standing: data}).Action)
	asked := Judge(Situation{Requested: true, Standing: short})
	require.Equal(t, api.MemberRemove, asked.Action)
	require.Contains(t, asked.Reason, "one is missing")
}

func TestVacancyIsReadFromTheNumbersOfMembersAndPods(t *testing.T) {
	for name, c := range map[string]struct {
		Size
		Staffing
		vacant bool
	}{
		"full strength":               {Size{3, 3}, Staffing{3, true}, false},
		"not joined":                  {Size{2, 2}, Staffing{3, true}, true},
		"two of five not joined":      {Size{3, 3}, Staffing{5, true}, true},
		"never promoted":              {Size{3, 2}, Staffing{3, true}, true},
		"a learner beside the voters": {Size{4, 3}, Staffing{4, true}, false},
		"scaled down":                 {Size{2, 2}, Staffing{2, true}, false},
		"being scaled down":           {Size{4, 4}, Staffing{3, true}, false},
		"a bare pod is gone":          {Size{2, 2}, Staffing{2, false}, true},
		"no voters":                   {Size{6, 0}, Staffing{6, false}, false},
		"no voters, one not joined":   {Size{5, 0}, Staffing{6, true}, true},
		"not counted":                 {Size{}, Staffing{3, true}, false},
	} {
		require.Equal(t, c.vacant, c.Vacancy(c.Staffing) != "", name)
	}
}
