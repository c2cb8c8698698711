package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/drydock-ops/drydock/internal/member"
)

// view is the cluster as one server sees it.
type view struct {
	server     member.Server
	id, leader uint64
	cluster    string
	learner    bool
	members    []*etcdserverpb.Member
}

func (v view) find(id string) (uint64, bool) {
	for _, m := range v.members {
		if hex(m.ID) == id {
			return m.ID, true
		}
	}
	return 0, false
}

// size leaves out a learner that was added and has never started, which has no name yet.
func (v view) size() (s member.Size) {
	for _, m := range v.members {
		if !m.IsLearner {
			s.Voters++
		}
		if !m.IsLearner || m.Name != "" {
			s.Members++
		}
	}
	return s
}

func hex(id uint64) string { return strconv.FormatUint(id, 16) }

// look reads a server's view of the cluster. If current is set, it succeeds only on a voting member that can reach a
// quorum, so the view is up to date.
func (b backend) look(ctx context.Context, s member.Server, current bool) (v view, err error) {
	err = b.call(ctx, s, func(ctx context.Context, c *clientv3.Client) error {
		if current {
			// Before etcd 3.5 the member list is read from local state, which only a linearizable read brings up to
			// date.
			if _, err := c.Get(ctx, "health", clientv3.WithCountOnly()); err != nil {
				return err
			}
		}
		status, err := c.Status(ctx, c.Endpoints()[0])
		if err != nil {
			return err
		}
		list, err := c.MemberList(ctx, clientv3.WithSerializable())
		if err != nil {
			return err
		}
		v = viewOf(s, status)
		v.members = list.Members
		return nil
	})
	if current || err == nil || !strings.Contains(err.Error(), "not supported for learner") {
		return v, err
	}
	// A learner tells only its own status. It does not list the members, and does not even accept a login.
	b.Password = ""
	err = b.call(ctx, s, func(ctx context.Context, c *clientv3.Client) error {
		status, err := c.Status(ctx, c.Endpoints()[0])
		if err == nil {
			v = viewOf(s, status)
		}
		return err
	})
	if err == nil && !v.learner {
		err = fmt.Errorf("etcd in pod %s has just been promoted", s.Pod)
	}
	return v, err
}

func viewOf(s member.Server, status *clientv3.StatusResponse) view {
	return view{
		server: s, id: status.Header.MemberId, leader: status.Leader, cluster: hex(status.Header.ClusterId), learner: status.IsLearner,
	}
}

// call connects to exactly one server, so that no other can answer in its place.
func (b backend) call(ctx context.Context, s member.Server, do func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, member.Patience)
	defer cancel()
	// On a closed port or a wrong certificate, etcd's client would wait for the whole time-out and not say why. A plain
	// dial fails at once.
	scheme, dial := "http://", new(net.Dialer).DialContext
	if b.TLS != nil {
		scheme, dial = "https://", (&tls.Dialer{Config: b.TLSFor(s)}).DialContext
	}
	probe, err := dial(ctx, "tcp", s.Address)
	if err != nil {
		return fmt.Errorf("reaching etcd in pod %s: %w", s.Pod, err)
	}
	_ = probe.Close() // Nothing was sent, so closing cannot lose anything.
	config := clientv3.Config{
		Context: ctx, Endpoints: []string{scheme + s.Address}, TLS: b.TLSFor(s), Logger: zap.NewNop(), MaxUnaryRetries: 2,
	}
	if config.TLS != nil && b.TLS.ServerName != "" {
		// gRPC checks the certificate against the connection's authority, and ignores the name in the TLS settings.
		config.DialOptions = []grpc.DialOption{grpc.WithAuthority(config.TLS.ServerName)}
	}
	if b.Password != "" {
		config.Username, config.Password = cmp.Or(b.Username, "root"), b.Password
	}
	client, err := clientv3.New(config)
	if err == nil {
		defer client.Close()
		err = do(ctx, client)
	}
	if err != nil {
		return fmt.Errorf("asking etcd in pod %s: %w", s.Pod, err)
	}
	return nil
}
