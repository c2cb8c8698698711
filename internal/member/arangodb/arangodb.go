// Package arangodb retires a DB-Server or an Agent of an ArangoDB cluster.
package arangodb

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
)

// Port is where ArangoDB listens unless it is told otherwise.
const Port = 8529

type backend struct{ member.Access }

// New returns the backend for one member. The password is the cluster's JWT secret.
func New(access member.Access) member.Backend { return backend{access} }

func (b backend) Inspect(ctx context.Context) (s member.Standing, err error) {
	c, err := b.connect(ctx, "")
	if err != nil {
		return s, err
	}
	if s.ID, err = c.identify(b.Self); err != nil {
		return s, err
	}
	s.Cluster, s.Role, s.Unit = c.id, api.MemberData, "shards"
	switch c.servers[s.ID].Role {
	case roleAgent:
		s.Role, s.Next = api.MemberVoting, "start the replacement as agent "+s.ID+" again, because the Agency keeps its seat"
		err = c.quorum(ctx, &s)
	case roleDBServer:
		s.Next = "the replacement registers as a new DB-Server; it gets shards when you rebalance them"
		err = c.capacity(ctx, &s)
	}
	return s, err
}

// capacity counts this DB-Server's shards, the servers that they need, and the servers that could receive them.
func (c *cluster) capacity(ctx context.Context, s *member.Standing) error {
	own := c.servers[s.ID]
	s.Failed = own.Status == "FAILED"
	if s.Failed {
		return nil
	}
	cleaned, err := c.cleaned(ctx)
	if err != nil {
		return err
	}
	all, err := c.placement(ctx)
	if err != nil {
		return err
	}
	s.Holds = c.held(all, s.ID)
	if slices.Contains(cleaned, s.ID) {
		return nil
	}
	for _, id := range c.withRole(roleDBServer) {
		if id != s.ID && c.servers[id].Status == statusGood && !slices.Contains(cleaned, id) {
			s.Available++
		}
	}
	s.Needed = c.needed(ctx, all, s.Available)
	s.Obstacle, err = c.frozen(ctx)
	if s.Obstacle == "" && own.Status != statusGood {
		s.Obstacle = "its status is " + own.Status + ", and a clean-out starts only on a server that is GOOD"
	}
	return err
}

func (b backend) Start(ctx context.Context, who member.Identity) (string, error) {
	c, err := b.connect(ctx, who.Cluster)
	if err != nil || c.servers[who.ID].Role != roleDBServer {
		return "", err
	}
	// Each cleanOutServer request creates another job, so look for one first: an earlier request's answer may have been
	// lost.
	open, err := c.openJobs(ctx, who.ID)
	if err != nil {
		return "", err
	}
	if len(open) > 0 {
		return open[0], nil
	}
	if cleaned, err := c.cleaned(ctx); err != nil || slices.Contains(cleaned, who.ID) {
		return "", err
	}
	var job struct{ ID string }
	err = c.admin(ctx, "cleanOutServer", map[string]string{"server": who.ID}, &job)
	return job.ID, err
}

func (b backend) Check(ctx context.Context, who member.Identity, move string) (member.Progress, error) {
	if who.Role == api.MemberVoting && b.Self.Address == "" {
		// What a dead agent had in its log cannot be compared with the others'.
		return member.Progress{}, nil
	}
	c, err := b.connect(ctx, who.Cluster)
	if err != nil {
		return member.Progress{}, err
	}
	if who.Role == api.MemberVoting {
		// An agent can neither resign nor be removed, so it counts as empty whenever the others have a quorum without
		// it.
		s := member.Standing{Identity: who}
		err := c.quorum(ctx, &s)
		return member.Progress{Empty: err == nil && s.Obstacle == "", Moving: true, Waiting: s.Obstacle}, err
	}
	if c.servers[who.ID].Role == "Coordinator" {
		return member.Progress{Empty: true}, nil
	}
	return c.cleanOut(ctx, who.ID, move)
}

func (b backend) Stop(ctx context.Context, who member.Identity) error {
	if who.Role == api.MemberVoting {
		return nil
	}
	c, err := b.connect(ctx, who.Cluster)
	if err != nil {
		return err
	}
	// Every open job is canceled, because a queued duplicate would start as soon as the first one ended.
	open, err := c.openJobs(ctx, who.ID)
	if err != nil || len(open) == 0 {
		return err
	}
	failures := []error{fmt.Errorf("clean-out job %s has not ended yet", open[0])}
	for _, job := range open {
		failures = append(failures, c.admin(ctx, "cancelAgencyJob", map[string]string{"id": job}, nil))
	}
	if frozen, _ := c.frozen(ctx); frozen != "" {
		failures = append(failures, errors.New(frozen))
	}
	return errors.Join(failures...)
}

func (b backend) Forget(ctx context.Context, who member.Identity) error {
	if who.Role == api.MemberVoting {
		return nil
	}
	c, err := b.connect(ctx, who.Cluster)
	if err != nil {
		return err
	}
	s, listed := c.servers[who.ID]
	switch {
	case !listed:
		return nil
	case !s.CanBeDeleted:
		// If removeServer is called too early, the Coordinator blocks for a minute.
		return fmt.Errorf("ArangoDB server %s has the status %s, and cannot be removed yet", who.ID, s.Status)
	}
	if err := c.admin(ctx, "removeServer", who.ID, nil); status(err) != http.StatusNotFound {
		return err
	}
	return nil
}
