package valkey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/member"
)

// mostFailures is how many migrations from one primary may fail before the join does. Each makes that primary fork.
const mostFailures = 3

// Join introduces the replacement to the cluster, and then makes it a replica or gives it the retired member's slots.
// It accepts a role that a start-up script or an operator has given to the replacement first.
func (b backend) Join(ctx context.Context, retired member.Standing) (j member.Joining, err error) {
	if b.Self.Address == "" {
		return member.Joining{Waiting: "its server does not run"}, nil
	}
	c, seat := cluster{}, retired.Seat
	if c.self, err = b.look(ctx, b.Self); err != nil {
		return j, err
	}
	c.peers = slices.DeleteFunc(member.Answers(ctx, b.Peers, b.look), func(v view) bool {
		return v.nodes.primaries() == 0 || seat.Peer != "" && !v.nodes.knows(seat.Peer)
	})
	if len(c.peers) == 0 {
		return j, errors.New("no other member of the cluster answers")
	}
	if slices.ContainsFunc(c.peers, func(v view) bool { return !v.nodes.knows(c.peers[0].id) }) {
		// Meeting them all would merge their clusters.
		return j, errors.New("the other members do not all belong to one cluster")
	}
	if why := c.foreign(); why != "" {
		return j, api.Failed("pod %s %s, so joining it could destroy data", b.Self.Pod, why)
	}
	if err := b.copyUsers(ctx, c); err != nil {
		return j, err
	}
	if met, err := b.meet(ctx, c); err != nil || !met {
		return member.Joining{Waiting: "it is meeting the other members"}, err
	}
	// A member that had neither slots nor a primary is replaced by what the cluster has most use for.
	replica := seat.Replica || seat.Size == 0 && slices.ContainsFunc(c.peers, func(v view) bool { return v.primary != "" })
	switch {
	case c.self.primary != "" && c.self.info["master_link_status"] != "up":
		return member.Joining{Waiting: "it is copying its primary's data", Copying: c.self.info["master_sync_in_progress"] == "1"}, nil
	case c.self.primary != "":
		return c.joined("a replica of " + c.self.primary), nil
	case c.self.open || c.self.migrating("IMPORT") && replica:
		return member.Joining{Waiting: "slots are being moved to it", Copying: true}, nil
	case replica && len(c.self.slots) == 0:
		return member.Joining{Waiting: "it is becoming a replica"}, b.replicate(ctx, c, seat)
	case !replica:
		if j, err := b.takeSlots(ctx, c, seat); err != nil || j.Waiting != "" {
			return j, err
		}
	}
	return c.joined(fmt.Sprintf("a primary with %d slots", len(c.self.slots))), nil
}

// foreign says why a server that the cluster has never met is not an empty replacement. Meeting a node that owns slots
// would let it take them from their primary, which then drops their keys. Becoming a replica would drop its own.
func (c cluster) foreign() string {
	known := func(id string) bool {
		return slices.ContainsFunc(c.peers, func(v view) bool { return v.nodes.knows(id) })
	}
	if known(c.self.id) {
		return ""
	}
	for _, n := range c.self.nodes {
		switch {
		case n.myself && len(n.slots) > 0:
			return "owns slots of a cluster of its own"
		case !n.myself && !known(n.id):
			return "belongs to another cluster"
		}
	}
	for _, value := range c.self.info {
		// INFO has a line such as "db0:keys=5" for each database that is not empty.
		if c.self.primary == "" && strings.HasPrefix(value, "keys=") {
			return "has keys of its own"
		}
	}
	return ""
}

// meet introduces the replacement to each peer, which is quicker than gossip, and reports whether all know each other.
func (b backend) meet(ctx context.Context, c cluster) (met bool, err error) {
	met = true
	for _, v := range c.peers {
		if !c.self.nodes.knows(v.id) || !v.nodes.knows(c.self.id) {
			host, port, _ := net.SplitHostPort(v.server.Address) // The server has answered at this address.
			met, err = false, errors.Join(err, b.send(ctx, b.Self, "CLUSTER", "MEET", host, port, v.bus))
		}
	}
	return met, err
}

// replicate follows the seat's primary, or the one that has taken over from it. Failing that, it follows the primary with
// the fewest replicas.
func (b backend) replicate(ctx context.Context, c cluster, seat member.Seat) error {
	primaries := slices.DeleteFunc(slices.Clone(c.peers), func(v view) bool { return len(v.slots) == 0 })
	if len(primaries) == 0 {
		return errors.New("no primary answers")
	}
	primary := slices.MinFunc(primaries, func(a, b view) int { return a.nodes.replicasOf(a.id) - b.nodes.replicasOf(b.id) })
	wanted := cmp.Or(primary.nodes[seat.Peer].primary, seat.Peer)
	if !seat.Replica || !slices.ContainsFunc(primaries, func(v view) bool { return v.id == wanted }) {
		wanted = primary.id
	}
	return b.send(ctx, b.Self, "CLUSTER", "REPLICATE", wanted)
}

// takeSlots has each primary migrate what it owes to the replacement. It waits for nothing once none owes any.
func (b backend) takeSlots(ctx context.Context, c cluster, seat member.Seat) (j member.Joining, err error) {
	// A new primary rejects clients for its first seconds in a cluster, so no slot may lead them there yet.
	if c.self.info["cluster_state"] != "ok" || c.self.number("cluster_slots_assigned") < c.peers[0].number("cluster_slots_assigned") {
		return member.Joining{Waiting: "it does not serve clients yet"}, nil
	}
	if err := b.copyFunctions(ctx, c.peers, []view{c.self}); err != nil {
		return j, err
	}
	owed, err := c.debts(seat)
	if err != nil {
		return j, err
	}
	for _, id := range slices.Sorted(maps.Keys(c.self.nodes)) {
		if id != c.self.id && len(owed(c.self.nodes[id].slots)) > 0 {
			j.Waiting = "node " + id + " still owns some of its slots"
		}
	}
	for _, v := range c.peers {
		slots := owed(v.slots)
		failed := slices.DeleteFunc(slices.Clone(v.jobs), func(j job) bool {
			return j.target != c.self.id || j.active() || j.state == "success"
		})
		switch {
		case len(slots) == 0:
			continue
		case v.migrating("EXPORT"):
		case len(failed) >= mostFailures:
			return j, api.Failed("moving slots from pod %s failed %d times: %s", v.server.Pod, len(failed), failed[0].message)
		default:
			if err := b.send(ctx, v.server,
				append([]string{"CLUSTER", "MIGRATESLOTS"}, migration(slots, []string{c.self.id})...)...); err != nil {
				return j, err
			}
		}
		j = member.Joining{Waiting: fmt.Sprintf("slots are being moved to it, and it has %d", len(c.self.slots)), Copying: true}
	}
	return j, nil
}

// debts returns a function that picks those of a primary's slots that the replacement is to get. These are the retired
// member's own or, if it had none, what the primary has beyond an equal share.
func (c cluster) debts(seat member.Seat) (func(slots []int) []int, error) {
	if seat.Size == 0 {
		primaries := c.self.nodes.primaries() + 1 - min(len(c.self.slots), 1)
		share := (slotCount + primaries - 1) / primaries
		return func(slots []int) []int { return slots[min(share, len(slots)):] }, nil
	}
	own, err := parseSlots(seat.Slots)
	return func(slots []int) []int {
		return slices.DeleteFunc(slices.Clone(slots), func(slot int) bool {
			_, found := slices.BinarySearch(own, slot)
			return !found
		})
	}, err
}

// joined ends the join once every peer agrees with the replacement about its role.
func (c cluster) joined(as string) member.Joining {
	for _, v := range c.peers {
		seen := v.nodes[c.self.id]
		if seen.primary != c.self.primary || seen.ranges != c.self.ranges {
			return member.Joining{Waiting: "pod " + v.server.Pod + " does not yet see it as " + as}
		}
	}
	return member.Joining{Joined: &api.MemberReplacement{Member: c.self.id, As: as}}
}
