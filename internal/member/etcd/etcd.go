// Package etcd retires a member of an etcd cluster, and joins its replacement.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
)

// Port is where etcd serves clients unless it is told otherwise.
const Port = 2379

type backend struct{ member.Access }

// New returns the backend for one member.
func New(access member.Access) member.Backend { return backend{access} }

func (b backend) Inspect(ctx context.Context) (member.Standing, error) {
	self, err := b.look(ctx, b.Self, false)
	if err != nil {
		return member.Standing{}, err
	}
	s := member.Standing{Identity: member.Identity{ID: hex(self.id), Cluster: self.cluster, Role: api.MemberVoting}}
	healthy := b.healthy(ctx, s.Identity)
	var asLearner string
	if self.learner && len(healthy) > 0 {
		self.members = healthy[0].members
	}
	if self.learner {
		s.Role, asLearner = api.MemberLearner, " --learner"
	}
	for _, m := range self.members {
		switch {
		case m.ID == self.id && m.IsLearner != self.learner:
			// A promotion reaches the learner a moment after the others, and a voting member needs the quorum's check.
			return s, fmt.Errorf("etcd in pod %s is being promoted", b.Self.Pod)
		case m.ID == self.id:
			urls := strings.Join(m.PeerURLs, ",")
			s.Seat.PeerURLs = strings.ReplaceAll(urls, host(b.Self.IP), host(anyIP))
			s.Next = fmt.Sprintf("run \"etcdctl member add %s --peer-urls=%s%s\", "+
				"and start the replacement with the settings that it prints",
				api.ShellWord(m.Name), api.ShellWord(urls), asLearner)
		case !m.IsLearner:
			s.Others++
			if slices.ContainsFunc(healthy, func(v view) bool { return v.id == m.ID }) {
				s.Healthy++
			}
		}
	}
	// Removing a member shrinks an etcd cluster, so the quorum is counted among the others.
	s.Seats, s.Size = s.Others, self.size()
	return s, nil
}

func (b backend) Start(ctx context.Context, who member.Identity) (string, error) {
	healthy := b.healthy(ctx, who)
	if len(healthy) == 0 {
		return "", errNoPeer
	}
	heir := healthy[max(0, slices.IndexFunc(healthy, func(v view) bool { return !v.server.Leaving }))]
	id, listed := heir.find(who.ID)
	if !listed {
		return "", nil
	}
	if heir.leader == id {
		// Removing the leader would stall every write until an election ended, so leadership is transferred first.
		if err := b.call(ctx, b.Self, func(ctx context.Context, c *clientv3.Client) error {
			_, err := c.MoveLeader(ctx, heir.id)
			return err
		}); err != nil {
			return "", fmt.Errorf("transferring etcd's leadership to pod %s: %w", heir.server.Pod, err)
		}
	}
	err := b.call(ctx, heir.server, func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.MemberRemove(ctx, id)
		return err
	})
	switch {
	case errors.Is(err, rpctypes.ErrMemberNotFound):
		return "", nil
	case errors.Is(err, rpctypes.ErrUnhealthy):
		return "", fmt.Errorf("etcd will not remove a member until the others have been connected for a while: %w", err)
	}
	return "", err
}

var errNoPeer = errors.New("no other member of the etcd cluster is healthy")

// Check asks only the other members, because a member exits as soon as it is removed.
func (b backend) Check(ctx context.Context, who member.Identity, _ string) (member.Progress, error) {
	healthy := b.healthy(ctx, who)
	if len(healthy) == 0 {
		return member.Progress{}, errNoPeer
	}
	_, listed := healthy[0].find(who.ID)
	return member.Progress{Empty: !listed}, nil
}

// Stop has nothing to cancel, because a removal is a single write.
func (backend) Stop(context.Context, member.Identity) error { return nil }

func (backend) Forget(context.Context, member.Identity) error { return nil }

// healthy returns the views of the other voting members that are in the same cluster and can reach a quorum.
func (b backend) healthy(ctx context.Context, who member.Identity) []view {
	views := member.Answers(ctx, b.Peers, func(ctx context.Context, s member.Server) (view, error) { return b.look(ctx, s, true) })
	return slices.DeleteFunc(views, func(v view) bool { return v.cluster != who.Cluster || hex(v.id) == who.ID })
}
