// Package arangotest simulates an ArangoDB cluster for tests. It was written from the server's source code, including
// the behaviour that is easy to get wrong, and has never been compared with a running server.
package arangotest

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Secret is the JWT secret that the cluster accepts.
const Secret = "jwt-secret-7f3a9c"

// Server is a DB-Server or an Agent.
type Server struct {
	ID, ShortName, Role, Status, Endpoint string
	// Commit is the index up to which an Agent has committed its log.
	Commit int
}

// Shard lists the IDs of the servers that should hold a shard (Plan) and that do (Current), with the leader first.
type Shard struct {
	Database, Collection, Name string
	Plan, Current              []string
	Satellite                  bool
}

// Job is an Agency job that moves all shards off one server.
type Job struct {
	ID, Server, Status, Reason string
	Canceled, Pruned           bool
}

func (j *Job) open() bool { return j.Status == "ToDo" || j.Status == "Pending" }

// State is the whole state of the cluster, which a test may read and change.
type State struct {
	Servers []*Server
	Shards  []*Shard
	Jobs    []*Job
	Cleaned []string
	Leader  string

	Maintenance bool
	// Running advances the supervision by one step on each request for the cluster's health.
	Running bool
	// Slow keeps a job's moves from finishing, and Broken makes them fail.
	Slow, Broken bool
	// Nested makes the cluster report jobs in the format of older servers.
	Nested bool
	// LoseAnswer drops the connection of the next clean-out request, after its job has been created.
	LoseAnswer bool
	// Unreadable names a database for which reading the shard distribution fails.
	Unreadable string
	// Stopped, if set, says whether a cleaned server's process has ended.
	Stopped func(*Server) bool
}

// Server returns the server of this ID, or nil.
func (s *State) Server(id string) *Server {
	i := slices.IndexFunc(s.Servers, func(server *Server) bool { return server.ID == id })
	if i >= 0 {
		return s.Servers[i]
	}
	return nil
}

// Holds reports whether a server is listed for any shard.
func (s *State) Holds(id string) bool {
	return slices.ContainsFunc(s.Shards, func(shard *Shard) bool { return slices.Contains(slices.Concat(shard.Plan, shard.Current), id) })
}

// Cluster is one Coordinator, three Agents and some DB-Servers.
type Cluster struct {
	// Coordinator is the Coordinator's address, as host:port.
	Coordinator string
	mu          sync.Mutex
	state       State
}

// DBServer is the ID of the DB-Server that runs in the pod db-N.
func DBServer(n int) string { return "PRMR-" + strconv.Itoa(n) }

// Agent is the ID of an Agent. Agent 2 leads, so that the first one asked is a follower.
func Agent(n int) string { return "AGNT-" + strconv.Itoa(n) }

// Start serves a cluster on the given host. In each of its two databases, every DB-Server leads one shard, which has
// the given number of copies.
func Start(t testing.TB, host string, servers, copies int) *Cluster {
	t.Helper()
	c := &Cluster{state: State{Leader: Agent(2)}}
	serve := func(handler http.Handler) string {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
		require.NoError(t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: c.guard(handler)}}
		server.Start()
		t.Cleanup(server.Close)
		return listener.Addr().String()
	}
	c.Coordinator = serve(c.state.coordinator())
	for n := range 3 {
		agent := &Server{ID: Agent(n), Role: "Agent", Status: "GOOD", Commit: 900}
		agent.Endpoint = "tcp://" + serve(c.state.agent(agent))
		c.state.Servers = append(c.state.Servers, agent)
	}
	for n := range servers {
		c.state.Servers = append(c.state.Servers, &Server{
			ID: DBServer(n), ShortName: fmt.Sprintf("DBServer%04d", n+1), Role: "DBServer",
			Status: "GOOD", Endpoint: fmt.Sprintf("tcp://db-%d.db.svc:8529", n),
		})
		for _, database := range []string{"_system", "shop #1"} {
			shard := &Shard{Database: database, Collection: "orders", Name: "s" + strconv.Itoa(len(c.state.Shards))}
			for i := range copies {
				shard.Plan = append(shard.Plan, DBServer((n+i)%servers))
			}
			shard.Current = slices.Clone(shard.Plan)
			c.state.Shards = append(c.state.Shards, shard)
		}
	}
	return c
}

// With calls use with the state locked.
func (c *Cluster) With(use func(*State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use(&c.state)
}

// Jobs returns every clean-out that was ever asked for.
func (c *Cluster) Jobs() (jobs []Job) {
	c.With(func(s *State) {
		for _, job := range s.Jobs {
			jobs = append(jobs, *job)
		}
	})
	return jobs
}
