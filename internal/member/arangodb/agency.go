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

// agentConfig is an agent's view. Every agent answers it, even one that knows no leader.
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

// agent finds an agent: in its pod if that is one of the target's, or else where the cluster says.
func (c *cluster) agent(id string) (endpoint, error) {
	if pod := c.podOf(id); pod != nil {
		return endpoint{pod.Address, c.TLSFor(*pod)}, nil
	}
	u, err := url.Parse(c.servers[id].Endpoint)
	switch {
	case err != nil:
		return endpoint{}, fmt.Errorf("the endpoint of agent %s: %w", id, err)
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
		err = fmt.Errorf("agent %s answers in place of %s", config.Configuration.ID, id)
	}
	return config, err
}

// quorum fills in how the other agents would do without this one.
func (c *cluster) quorum(ctx context.Context, s *member.Standing) error {
	// It is asked first, so that an agent that keeps up is at least as far by the time that it is asked.
	own, err := c.config(ctx, s.ID)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(own.Configuration.Pool)), func(id string) bool { return id == s.ID })
	// The pool is fixed, and keeps the seat of an agent that is gone.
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
	if s.Healthy-behind <= s.Seats/2 {
		s.Obstacle = "the agents that have all of its log are not a majority"
	}
	return nil
}

// openJobs returns the clean-outs of a server that have not ended. Only the Agency lists them.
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
			err = fmt.Errorf("agent %s gave %d answers to one question", agent, len(answer))
		}
		if err != nil {
			continue
		}
		// The one that runs comes before any duplicate that waits behind it.
		for _, open := range []jobs{answer[0].Arango.Target.Pending, answer[0].Arango.Target.ToDo} {
			for _, job := range slices.Sorted(maps.Keys(open)) {
				if on := open[job].Server; open[job].Type == "cleanOutServer" && (on == id || on == c.servers[id].ShortName) {
					ids = append(ids, job)
				}
			}
		}
		return ids, nil
	}
	return nil, fmt.Errorf("no leader of the Agency answers: %w", err)
}
