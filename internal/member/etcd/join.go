package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
)

// anyIP stands for the pod's address in a seat's peer URLs, because the replacement gets another.
const anyIP = "{ip}"

// host returns an address as it appears in a URL, with the characters around it.
func host(ip string) string { return "//" + net.JoinHostPort(ip, "") }

// Join adds the replacement as a learner, which does not count toward the quorum, and promotes it once it has caught up.
// The learner is added even before its server runs, because etcd exits if the cluster does not list it.
func (b backend) Join(ctx context.Context, retired member.Standing) (member.Joining, error) {
	if strings.Contains(retired.Seat.PeerURLs, anyIP) && b.Self.IP == "" {
		return member.Joining{Waiting: "it has no address yet"}, nil
	}
	healthy := b.healthy(ctx, retired.Identity)
	if len(healthy) == 0 {
		return member.Joining{}, errNoPeer
	}
	urls := strings.Split(strings.ReplaceAll(retired.Seat.PeerURLs, host(anyIP), host(b.Self.IP)), ",")
	at := slices.IndexFunc(healthy[0].members, func(m *etcdserverpb.Member) bool { return slices.Contains(m.PeerURLs, urls[0]) })
	if at < 0 {
		return member.Joining{Waiting: "it is being added as a learner"}, b.call(ctx,
			healthy[0].server, func(ctx context.Context, c *clientv3.Client) error {
				_, err := c.MemberAddAsLearner(ctx, urls)
				return err
			})
	}
	// Only the leader can promote. The others would forward the request without the login.
	leader := healthy[max(0, slices.IndexFunc(healthy, func(v view) bool { return v.id == v.leader }))]
	switch m := healthy[0].members[at]; {
	case m.Name == "":
		// A member publishes its name once it has joined.
		return member.Joining{
			Waiting: fmt.Sprintf(`etcd lists it as learner %s, which has not started; `+
				`with an empty volume it must start with "--initial-cluster-state existing"`, hex(m.ID)),
		}, nil
	case m.IsLearner && retired.Role == api.MemberLearner:
		return member.Joining{Joined: &api.MemberReplacement{Member: hex(m.ID), As: "a learner"}}, nil
	case b.Self.Address == "":
		return member.Joining{Waiting: "its server does not run"}, nil
	case m.IsLearner:
		return b.promote(ctx, leader, m.ID)
	default:
		self, err := b.look(ctx, b.Self, true)
		if err != nil {
			return member.Joining{}, err
		}
		if self.id != m.ID || self.cluster != retired.Cluster {
			return member.Joining{}, api.Failed("pod %s is member %s of cluster %s, and not member %s of cluster %s",
				b.Self.Pod, hex(self.id), self.cluster, hex(m.ID), retired.Cluster)
		}
		return member.Joining{Joined: &api.MemberReplacement{Member: hex(m.ID), As: "a voting member"}}, nil
	}
}

// promote relies on etcd to reject a learner that has not caught up with the leader.
func (b backend) promote(ctx context.Context, through view, id uint64) (member.Joining, error) {
	err := b.call(ctx, through.server, func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.MemberPromote(ctx, id)
		return err
	})
	if errors.Is(err, rpctypes.ErrMemberLearnerNotReady) {
		return member.Joining{Waiting: "it is a learner, and is catching up with the leader", Copying: true}, nil
	}
	return member.Joining{Waiting: "it is being promoted"}, err
}
