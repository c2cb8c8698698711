package arangodb_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
	"github.com/drydock-ops/drydock/internal/member/arangodb"
	at "github.com/drydock-ops/drydock/internal/member/arangodb/arangotest"
)

// subject is the member under test: DB-Server 0 of a simulated cluster.
type subject struct {
	*at.Cluster
	member.Backend
	t      *testing.T
	access member.Access
}

var who = member.Identity{ID: at.DBServer(0), Cluster: "cluster-1", Role: api.MemberData}

func start(t *testing.T, servers, copies int) *subject {
	c := at.Start(t, "127.0.0.1", servers, copies)
	access := member.Access{
		Self: member.Server{Pod: "db-0", Hostname: "db-0"}, Password: at.Secret,
		Coordinators: []member.Server{{Pod: "coordinator", Address: c.Coordinator}},
	}
	return &subject{Cluster: c, Backend: arangodb.New(access), t: t, access: access}
}

func (s *subject) verdict() member.Verdict {
	standing, err := s.Inspect(s.t.Context())
	require.NoError(s.t, err)
	return member.Judge(member.Situation{ClaimDeleted: true, Standing: &standing})
}

func (s *subject) begin() string {
	move, err := s.Start(s.t.Context(), who)
	require.NoError(s.t, err)
	return move
}

// after advances the cluster's supervision by some steps, and then returns the move's progress.
func (s *subject) after(steps int, move string) member.Progress {
	for range steps {
		s.With((*at.State).Supervise)
	}
	progress, err := s.Check(s.t.Context(), who, move)
	require.NoError(s.t, err)
	return progress
}

func TestMemberArangoFinishedIsNotYetEmpty(t *testing.T) {
	s := start(t, 3, 2)
	s.With(func(state *at.State) {
		all := []string{at.DBServer(1), at.DBServer(0), at.DBServer(2)}
		state.Shards = append(state.Shards, &at.Shard{
			Database: "shop #1", Collection: "rates", Name: "s99", Plan: all, Current: all, Satellite: true,
		})
	})
	require.Equal(t, member.Verdict{Action: api.MemberMove, Reason: "its PVC is being deleted, and it holds 5 shards"}, s.verdict())
	require.Equal(t, member.Progress{Left: 5}, s.after(0, ""))
	move := s.begin()
	require.Equal(t, member.Progress{Left: 5, Moving: true}, s.after(1, move))

	trailing := s.after(1, move)
	require.Equal(t, "Finished", s.Jobs()[0].Status)
	require.False(t, trailing.Empty, "Current trails Plan")
	require.True(t, trailing.Moving)
	require.Equal(t, int64(1), s.after(1, move).Left, "the satellite's copy goes last")
	require.True(t, s.after(1, move).Empty)
}

func TestMemberArangoAServerWithoutShardsIsNotEmptyUntilItIsCleaned(t *testing.T) {
	s := start(t, 3, 2)
	s.With(func(state *at.State) { state.Shards = nil })
	require.False(t, s.after(0, "").Empty, "it could still be given a shard")
}

func TestMemberArangoARetriedStartMakesOneMove(t *testing.T) {
	s := start(t, 3, 2)
	s.With(func(state *at.State) { state.LoseAnswer = true })
	_, err := s.Start(t.Context(), who)
	require.Error(t, err)
	for range 3 {
		s.begin()
		s.With((*at.State).Supervise)
	}
	require.Len(t, s.Jobs(), 1)
	require.True(t, s.after(0, "").Empty)
}

func TestMemberArangoAJobThatEndsBadlyIsAFailure(t *testing.T) {
	for _, nested := range []bool{false, true} {
		s := start(t, 3, 2)
		s.With(func(state *at.State) { state.Broken, state.Nested = true, nested })
		move := s.begin()
		require.Contains(t, s.after(2, move).Failure, "child job failed")
		s.With(func(state *at.State) { state.Jobs[0].Pruned = true })
		require.Contains(t, s.after(0, move).Failure, "no longer known")

		s.With(func(state *at.State) { state.Broken = false })
		move = s.begin()
		s.after(3, move)
		s.With(func(state *at.State) { state.Jobs[1].Pruned = true })
		require.True(t, s.after(0, move).Empty, "a pruned job may have succeeded")
	}
}

func TestMemberArangoAnUnreadableDatabaseProvesNothing(t *testing.T) {
	s := start(t, 3, 2)
	require.True(t, s.after(3, s.begin()).Empty)
	s.With(func(state *at.State) { state.Unreadable = "shop #1" })
	progress, err := s.Check(t.Context(), who, "")
	require.ErrorContains(t, err, "status 503")
	require.False(t, progress.Empty)

	other := who
	other.Cluster = "cluster-2"
	_, err = s.Check(t.Context(), other, "")
	require.ErrorContains(t, err, "the member belongs to cluster-2")
}

func TestMemberArangoVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		servers, copies int
		change          func(*at.State)
		action          api.MemberAction
		reason          string
	}{
		"the replication factor": {3, 3, func(*at.State) {}, api.MemberRefuse, "its data needs 3, and 2 can take it"},
		"the last server":        {1, 1, func(*at.State) {}, api.MemberRefuse, "its data needs 1, and 0 can take it"},
		"another has failed":     {3, 2, func(s *at.State) { s.Server(at.DBServer(1)).Status = "FAILED" }, api.MemberRefuse, "needs 2, and 1 can"},
		"another is cleaned":     {3, 2, func(s *at.State) { s.Cleaned = []string{at.DBServer(2)} }, api.MemberRefuse, "needs 2, and 1 can"},
		"maintenance":            {3, 2, func(s *at.State) { s.Maintenance = true }, api.MemberRefuse, "maintenance mode"},
		"it is BAD":              {3, 2, func(s *at.State) { s.Server(who.ID).Status = "BAD" }, api.MemberRefuse, "its status is BAD"},
		"it has FAILED":          {3, 2, func(s *at.State) { s.Server(who.ID).Status = "FAILED" }, api.MemberRelease, "has failed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, c.servers, c.copies)
			s.With(c.change)
			verdict := s.verdict()
			require.Equal(t, c.action, verdict.Action)
			require.Contains(t, verdict.Reason, c.reason)
			require.Empty(t, s.Jobs())
		})
	}
}

func TestMemberArangoStopWaitsForEveryJobToEnd(t *testing.T) {
	s := start(t, 3, 2)
	s.after(1, s.begin())
	s.With(func(state *at.State) {
		state.Maintenance = true
		state.Jobs = append(state.Jobs, &at.Job{ID: "7", Server: who.ID, Status: "ToDo"}, &at.Job{ID: "8", Server: at.DBServer(1), Status: "ToDo"})
	})
	require.Contains(t, s.after(1, "").Waiting, "maintenance mode")
	require.ErrorContains(t, s.Stop(t.Context(), who), "maintenance mode")

	s.With(func(state *at.State) { state.Maintenance = false })
	require.ErrorContains(t, s.Stop(t.Context(), who), "has not ended yet")
	s.With((*at.State).Supervise)
	require.NoError(t, s.Stop(t.Context(), who))
	jobs := s.Jobs()
	require.Equal(t, []string{"Failed", "Failed", "Pending"}, []string{jobs[0].Status, jobs[1].Status, jobs[2].Status})
}

func TestMemberArangoIsForgottenOnlyOnceItHasStopped(t *testing.T) {
	s := start(t, 3, 2)
	s.after(3, s.begin())
	require.ErrorContains(t, s.Forget(t.Context(), who), "cannot be removed yet")
	s.With(func(state *at.State) { state.Server(who.ID).Status = "FAILED" })
	for range 2 {
		require.NoError(t, s.Forget(t.Context(), who))
		s.With(func(state *at.State) { require.Nil(t, state.Server(who.ID)) })
	}
}

func TestMemberArangoAnAgentGoesOnlyIfTheRestAreAQuorum(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*at.State)
		refusal string
	}{
		"all is well":      {func(*at.State) {}, ""},
		"it leads":         {func(s *at.State) { s.Leader = at.Agent(0) }, ""},
		"another is ahead": {func(s *at.State) { s.Server(at.Agent(2)).Commit++ }, ""},
		"another is down":  {func(s *at.State) { s.Server(at.Agent(1)).Status = "BAD" }, "needs 2 healthy voting members, and 1 would remain"},
		"no leader":        {func(s *at.State) { s.Leader = "" }, "and 0 would remain"},
		"another lags":     {func(s *at.State) { s.Server(at.Agent(1)).Commit-- }, "all of its log"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, 1, 1)
			s.With(func(state *at.State) {
				c.change(state)
				s.access.Self = member.Server{
					Pod: "agent", Address: strings.TrimPrefix(state.Server(at.Agent(0)).Endpoint, "tcp://"),
					Labels: map[string]string{"deployment.arangodb.com/member": at.Agent(0)},
				}
			})
			s.Backend = arangodb.New(s.access)
			verdict := s.verdict()
			require.Equal(t, c.refusal == "", verdict.Action == api.MemberRemove, verdict.Reason)
			require.Contains(t, verdict.Reason, c.refusal)
			progress, err := s.Check(t.Context(), member.Identity{ID: at.Agent(0), Role: api.MemberVoting}, "")
			require.NoError(t, err)
			require.Equal(t, c.refusal == "", progress.Empty)
		})
	}
}

func TestMemberArangoMistakesAreNamed(t *testing.T) {
	s := start(t, 2, 1)
	s.access.Self.Hostname = "stranger"
	_, err := arangodb.New(s.access).Inspect(t.Context())
	require.ErrorContains(t, err, "0 servers of the cluster match pod db-0")

	s.access.Password = "wrong-secret"
	_, err = arangodb.New(s.access).Inspect(t.Context())
	require.ErrorContains(t, err, "status 401")
	require.NotContains(t, err.Error(), "wrong-secret")
}
