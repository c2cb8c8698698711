package arangodb

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/drydock-ops/drydock/internal/member"
)

// agentConfig is an agent's answer to /_api/agency/config. An agent answers even if it knows no leader.
type agentConfig struct {
	LeaderID      string
	CommitIndex   int64
	LastCommitted int64
	Configuration struct {
		ID   string
		Pool map[string]string
	}
}

func (a agentConfig) committed() int64 { return cmp.Or(a.CommitIndex, a.LastCommitted) }

// agent returns an agent's address: that of its pod if the pod belongs to the target, and otherwise the endpoint that
// the cluster lists for it.
func (c *cluster) agent(id string) (endpoint, error) {
	if pod := c.podOf(id); pod != nil {
		return endpoint{pod.Address, c.TLSFor(*pod)}, nil
	}
	u, err := url.Parse(c.servers[id].Endpoint)
	switch {
	case err != nil:
		return endpoint{}, fmt.Errorf("parsing the endpoint of agent %s: %w", id, err)
	case c.TLS == nil && u.Scheme != "ssl":
		return endpoint{address: u.Host}, nil
	}
	config := cmp.Or(c.TLS.Clone(), new(tls.Config))
	config.ServerName = u.Hostname()
	return endpoint{u.Host, config}, nil
}

func (c *cluster) podOf(id string) *member.Server {
	for _, pod := range append([]member.Server{c.Self}, c.Peers...) {
		if pod.Address != "" && runsIn(pod, id, c.servers[id].Endpoint) {
			return &pod
		}
	}
	return nil
}

func (c *cluster) config(ctx context.Context, id string) (config agentConfig, err error) {
	at, err := c.agent(id)
	if err == nil {
		err = c.send(ctx, at, "/_api/agency/config", nil, &config)
	}
	if err == nil && config.Configuration.ID != id {
		err = fmt.Errorf("agent %s answered at the address of agent %s", config.Configuration.ID, id)
	}
	return config, err
}

// quorum counts the other agents that are healthy, and sets an obstacle unless a majority has this agent's whole log.
func (c *cluster) quorum(ctx context.Context, s *member.Standing) error {
	// This agent is asked first, so that a peer that keeps up has committed at least as much by the time it is asked.
	own, err := c.config(ctx, s.ID)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(own.Configuration.Pool)), func(id string) bool { return id == s.ID })
	// The Agency has a fixed size, so an agent that is gone still counts toward the size of the quorum.
	s.Others, s.Seats = len(others), len(others)+1
	behind := 0
	for _, other := range member.Answers(ctx, others, c.config) {
		switch {
		case own.LeaderID == "" || other.LeaderID != own.LeaderID || other.committed() == 0:
		case other.committed() < own.committed():
			s.Healthy, behind = s.Healthy+1, behind+1
		default:
			s.Healthy++
		}
	}
	if s.Healthy < s.Others {
		s.Vacancy = fmt.Sprintf("only %d of the Agency's %d Agents take part in it", s.Healthy+1, s.Seats)
	}
	if s.Healthy-behind <= s.Seats/2 {
		s.Obstacle = "the other agents that have all of its log are not a majority of the Agency"
	}
	return nil
}

// openJobs returns the IDs of a server's unfinished clean-out jobs. It asks the agents, because only they list jobs.
func (c *cluster) openJobs(ctx context.Context, id string) (ids []string, err error) {
	type jobs map[string]struct{ Type, Server string }
	err = errors.New("the cluster lists no agents")
	for _, agent := range c.withRole(roleAgent) {
		var at endpoint
		var answer []struct {
			Arango struct{ Target struct{ ToDo, Pending jobs } }
		}
		if at, err = c.agent(agent); err == nil {
			err = c.send(ctx, at, "/_api/agency/read", [][]string{{"/arango/Target/ToDo", "/arango/Target/Pending"}}, &answer)
		}
		if err == nil && len(answer) != 1 {
			err = fmt.Errorf("agent %s returned %d results for one read", agent, len(answer))
		}
		if err != nil {
			continue
		}
		// The running (Pending) job comes first, before any duplicate that is queued (ToDo) behind it.
		for _, open := range []jobs{answer[0].Arango.Target.Pending, answer[0].Arango.Target.ToDo} {
			for _, job := range slices.Sorted(maps.Keys(open)) {
				on := open[job].Server
				if open[job].Type == "cleanOutServer" && (on == id || on == c.servers[id].ShortName) {
					ids = append(ids, job)
				}
			}
		}
		return ids, nil
	}
	return nil, fmt.Errorf("no agent answered as the leader of ArangoDB's Agency: %w", err)
}
