package registry

import "github.com/drydock-ops/drydock/internal/registry/graph"

// division works out, in one pass, how many bytes each of several groups needs alone and how many it shares. A group is
// a repository, a prefix or a tag. Groups are filled one after another.
type division struct {
	groups []groupBytes
	users  map[*graph.Node]groupRange
}

type groupBytes struct{ own, shared int64 }

// groupRange holds the first and the latest group that need a node.
type groupRange struct{ first, last int32 }

func newDivision() *division { return &division{users: map[*graph.Node]groupRange{}} }

// begin starts the next group.
func (d *division) begin() { d.groups = append(d.groups, groupBytes{}) }

// has reports whether any group needs n.
func (d *division) has(n *graph.Node) bool {
	_, ok := d.users[n]
	return ok
}

// add puts n in the current group, and reports whether it was new there.
func (d *division) add(n *graph.Node) bool {
	current := int32(len(d.groups) - 1)
	users, known := d.users[n]
	switch {
	case !known:
		users.first = current
		d.groups[current].own += n.Size()
	case users.last == current:
		return false
	case users.first == users.last:
		d.groups[users.first].own -= n.Size()
		d.groups[users.first].shared += n.Size()
		fallthrough
	default:
		d.groups[current].shared += n.Size()
	}
	users.last = current
	d.users[n] = users
	return true
}

// addLive adds the blobs that a repository's kept tags and links need.
func (d *division) addLive(repo *graph.Repository) {
	for n := range repo.Nodes() {
		if n.Garbage() {
			continue
		}
		for _, need := range n.Needs() {
			if need.Kind == graph.Blob {
				d.add(need)
			}
		}
	}
}

// addImage adds n, everything that it needs, and its signatures and other followers.
func (d *division) addImage(n *graph.Node) {
	if !d.add(n) {
		return
	}
	for _, need := range n.Needs() {
		d.addImage(need)
	}
	for _, follower := range n.Followers() {
		d.addImage(follower)
	}
}
