package valkey

import (
	"fmt"
	"slices"

	"github.com/drydock-ops/drydock/internal/member"
)

// cluster holds the member's own view, and the views of the peers that it knows and that answered.
type cluster struct {
	self  view
	peers []view
}

func (c cluster) usable(v view) bool {
	return !v.server.Leaving && !c.self.nodes[v.id].failed && v.info["loading"] != "1"
}

// heir returns a replica that can take over the member's slots by a failover, or nil if there is none.
func (c cluster) heir() *view {
	for _, v := range c.peers {
		if c.usable(v) && v.primary == c.self.id && v.info["master_link_status"] == "up" {
			return &v
		}
	}
	return nil
}

// seat returns the place that the member leaves. A primary that hands over to its replica leaves that replica's place.
func (c cluster) seat() member.Seat {
	seat := member.Seat{Slots: c.self.ranges, Size: len(c.self.slots)}
	switch heir := c.heir(); {
	case c.self.primary != "":
		seat.Peer, seat.Replica = c.self.primary, true
	case heir != nil:
		seat.Peer, seat.Replica = heir.id, true
	case len(c.peers) > 0:
		seat.Peer = c.peers[0].id
	}
	return seat
}

// recipients returns the primaries that slots can be migrated to.
func (c cluster) recipients() []view {
	return slices.DeleteFunc(slices.Clone(c.peers), func(v view) bool { return !c.usable(v) || v.primary != "" })
}

// obstacle says why the member's data may still be needed even if it owns no slots.
func (c cluster) obstacle() string {
	switch {
	case c.self.open:
		return `a slot is being moved to or from it key by key; finish that, or run "valkey-cli --cluster fix"`
	case c.self.primary == "" && c.self.migrating("IMPORT"):
		return "slots are being moved to it"
	case c.self.primary != "" && !slices.ContainsFunc(c.peers, func(v view) bool { return v.id == c.self.primary }):
		return fmt.Sprintf("its primary %s does not answer, so it may have the only copy", c.self.primary)
	}
	return ""
}

// unmovable says why the member's slots cannot be migrated.
func (c cluster) unmovable() string {
	if c.self.legacy {
		return "it has no replica to take over, and moving slots needs Valkey 9.0 or later"
	}
	recipients := c.recipients()
	for _, v := range recipients {
		// A full recipient would evict keys to make room, or fail the move.
		share := c.self.number("used_memory_dataset") / int64(len(recipients))
		limit := v.number("maxmemory")
		if limit > 0 && v.number("used_memory")+share > limit {
			return fmt.Sprintf("pod %s has no room for %d more bytes under its maxmemory", v.server.Pod, share)
		}
	}
	return ""
}

// doubt says why a member that owns no slots is not yet proved empty, or returns "" if it is.
func (c cluster) doubt() string {
	for _, v := range c.peers {
		if len(v.nodes[c.self.id].slots) > 0 {
			return "pod " + v.server.Pod + " still sends clients to it"
		}
	}
	return c.obstacle()
}
