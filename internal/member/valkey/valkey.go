// Package valkey retires a member of a Valkey Cluster, and joins its replacement. A member is empty when it owns no
// slots. Its number of keys proves nothing, because a primary that loses its last slot becomes a replica and fills up
// again.
package valkey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
)

// Port is where Valkey serves clients unless it is told otherwise.
const Port = 6379

// These are the names that Start gives to moves. The server keeps no record of a failover, so that name ends with the
// time by which the failover must be over.
const (
	moveSlots        = "migration"
	moveFailover     = "failover until "
	failoverPatience = 30 * time.Second
)

type backend struct{ member.Access }

// New returns the backend for one member.
func New(access member.Access) member.Backend { return backend{access} }

func (b backend) survey(ctx context.Context, id string) (c cluster, err error) {
	if c.self, err = b.look(ctx, b.Self); err != nil {
		return c, err
	}
	if id != "" && c.self.id != id {
		return c, api.Failed("pod %s was node %s of the cluster, and is now node %s", b.Self.Pod, id, c.self.id)
	}
	// A replacement pod that has not joined yet forms a cluster of its own, so it does not count as a peer.
	c.peers = slices.DeleteFunc(member.Answers(ctx, b.Peers, b.look), func(v view) bool { return !c.self.nodes.knows(v.id) })
	return c, nil
}

func (b backend) Inspect(ctx context.Context) (member.Standing, error) {
	c, err := b.survey(ctx, "")
	if err != nil {
		return member.Standing{}, err
	}
	s := member.Standing{
		Identity: member.Identity{ID: c.self.id, Role: api.MemberData},
		Holds:    int64(len(c.self.slots)), Unit: "slots", Available: len(c.recipients()), Obstacle: c.obstacle(), Seat: c.seat(),
		Size: member.Size{Members: len(c.self.nodes)},
		Next: `run "valkey-cli --cluster add-node NEW:PORT OTHER:PORT --cluster-replica"`,
	}
	if s.Holds == 0 || c.heir() != nil {
		return s, nil
	}
	s.Needed = 1
	s.Next = `run "valkey-cli --cluster add-node NEW:PORT OTHER:PORT", and then "valkey-cli --cluster rebalance OTHER:PORT ` +
		`--cluster-use-empty-primaries"`
	if s.Obstacle == "" && !c.self.migrating("EXPORT") {
		s.Obstacle = c.unmovable()
	}
	return s, nil
}

func (b backend) Start(ctx context.Context, who member.Identity) (string, error) {
	c, err := b.survey(ctx, who.ID)
	switch {
	case err != nil || len(c.self.slots) == 0:
		return "", err
	case c.self.migrating("EXPORT"):
		return moveSlots, nil
	}
	if heir := c.heir(); heir != nil {
		// In a failover without FORCE or TAKEOVER, the primary pauses writes until the replica has received them all.
		return moveFailover + time.Now().Add(failoverPatience).UTC().Format(time.RFC3339), b.send(ctx, heir.server, "CLUSTER", "FAILOVER")
	}
	var recipients []string
	for _, v := range c.recipients() {
		recipients = append(recipients, v.id)
	}
	if recipients == nil {
		return "", errors.New("no other primary can take the member's slots")
	}
	// A deleted pod has only its grace period, and its keys matter more than its functions.
	if err := b.copyFunctions(ctx, []view{c.self}, c.recipients()); err != nil && !b.Self.Leaving {
		return "", err
	}
	return moveSlots, b.send(ctx, b.Self, append([]string{"CLUSTER", "MIGRATESLOTS"}, migration(c.self.slots, recipients)...)...)
}

func (b backend) Check(ctx context.Context, who member.Identity, move string) (member.Progress, error) {
	if b.Self.Address == "" {
		// The member is not running. Even if a replica has taken over, that does not prove that it received every
		// write.
		return member.Progress{}, nil
	}
	c, err := b.survey(ctx, who.ID)
	if err != nil {
		return member.Progress{}, err
	}
	p := member.Progress{Left: int64(len(c.self.slots))}
	until, failover := strings.CutPrefix(move, moveFailover)
	switch {
	case p.Left == 0:
		p.Waiting = c.doubt()
		p.Empty, p.Moving = p.Waiting == "", p.Waiting != ""
	case c.self.migrating("EXPORT"):
		p.Moving = true
	case failover:
		if deadline, err := time.Parse(time.RFC3339, until); err == nil && time.Now().Before(deadline) {
			p.Moving = true
		} else {
			p.Failure = "its replica did not take over within " + failoverPatience.String()
		}
	case move != "":
		p.Failure = fmt.Sprintf("the migration ended with %d slots left", p.Left)
		i := slices.IndexFunc(c.self.jobs, func(j job) bool { return j.operation == "EXPORT" && j.message != "" })
		if i >= 0 {
			p.Failure += ": " + c.self.jobs[i].message
		}
	}
	return p, nil
}

func (b backend) Stop(ctx context.Context, _ member.Identity) error {
	if b.Self.Address == "" {
		// The member is not running, and its migrations ended with its process.
		return nil
	}
	self, err := b.look(ctx, b.Self)
	if err != nil || !self.migrating("EXPORT") {
		return err
	}
	if err := b.send(ctx, b.Self, "CLUSTER", "CANCELSLOTMIGRATIONS"); err != nil {
		return err
	}
	if self, err = b.look(ctx, b.Self); err == nil && self.migrating("EXPORT") {
		return errors.New("the slot migration has not stopped yet")
	}
	return err
}

// Forget only tidies the peers' lists, and no safety depends on it. A node that was still running would rejoin within a
// minute.
func (b backend) Forget(ctx context.Context, who member.Identity) error {
	var failures []error
	for _, peer := range b.Peers {
		v, err := b.look(ctx, peer)
		n, known := v.nodes[who.ID]
		if err == nil && known {
			if len(n.slots) > 0 {
				return api.Failed("pod %s says that the retired node %s still owns slots, so it was not told to forget that node",
					peer.Pod, who.ID)
			}
			err = b.send(ctx, peer, "CLUSTER", "FORGET", who.ID)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
