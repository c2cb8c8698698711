package etcd

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/drydock-ops/drydock/internal/member"
)

// view is the cluster as one server sees it.
type view struct {
	server     member.Server
	id, leader uint64
	cluster    string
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

func hex(id uint64) string { return strconv.FormatUint(id, 16) }

// look reads a server's view. A current view is given only by a voter that is in touch with a quorum.
func (b backend) look(ctx context.Context, s member.Server, current bool) (v view, err error) {
	err = b.call(ctx, s, func(ctx context.Context, c *clientv3.Client) error {
		if current {
			// Before 3.5 the list is read locally, and only a linearizable read brings it up to date.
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
		v = view{server: s, id: status.Header.MemberId, leader: status.Leader, cluster: hex(status.Header.ClusterId), members: list.Members}
		return nil
	})
	return v, err
}

// call talks to one server and no other.
func (b backend) call(ctx context.Context, s member.Server, do func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, member.Patience)
	defer cancel()
	// The client would wait out its patience on a closed port, and not say why.
	probe, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address)
	if err != nil {
		return fmt.Errorf("reaching etcd in pod %s: %w", s.Pod, err)
	}
	_ = probe.Close() // nothing was sent
	scheme := "http://"
	if b.TLS != nil {
		scheme = "https://"
	}
	config := clientv3.Config{Context: ctx, Endpoints: []string{scheme + s.Address}, TLS: b.TLSFor(s), Logger: zap.NewNop(), MaxUnaryRetries: 2}
	if b.Password != "" {
		if config.Username, config.Password = b.Username, b.Password; config.Username == "" {
			config.Username = "root"
		}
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
