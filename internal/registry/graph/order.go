package graph

import (
	"slices"
	"sort"
)

// Waves groups the result of Graph.Garbage in the order of removal. A node needs only nodes of later waves, so if it
// turns out to be in use, everything that it needs still exists. Where that allows, an image comes before its signatures
// and other followers. Nodes that a loop of links makes impossible to order are returned as looped.
func Waves(garbage []*Node) (waves [][]*Node, looped []*Node) {
	// Blobs need nothing, and come last. So their wave, which is the largest, needs no list of its own.
	links := sort.Search(len(garbage), func(i int) bool { return garbage[i].Kind == Blob })
	garbage, blobs := garbage[:links], slices.Clip(garbage[links:])
	o := order{after: map[*Node][]*Node{}, waiting: map[*Node]int{}}
	for _, n := range garbage {
		for _, need := range n.Needs() {
			if need.Garbage() && stage(need) == stage(n) {
				o.add(n, need)
			}
		}
	}
	for _, n := range garbage {
		o.addFollowers(n)
	}
	var sizes [stages]int
	for _, n := range garbage {
		sizes[stage(n)]++
	}
	var first [stages][]*Node
	for i, size := range sizes {
		first[i] = make([]*Node, 0, size)
	}
	for _, n := range garbage {
		if o.waiting[n] == 0 {
			first[stage(n)] = append(first[stage(n)], n)
		}
	}
	for _, wave := range first {
		for ; len(wave) > 0; wave = o.next(wave) {
			waves = append(waves, wave)
		}
	}
	if len(blobs) > 0 {
		waves = append(waves, blobs)
	}
	for _, n := range garbage {
		if o.waiting[n] > 0 {
			looped = append(looped, n)
		}
	}
	return waves, looped
}

// stages counts the stages of removal before that of the blobs.
const stages = 2

func stage(n *Node) int {
	switch n.Kind {
	case Tag, Revision:
		return 0
	case Layer, Upload:
		return 1
	case Blob, Everything:
	}
	return -1
}

type order struct {
	after   map[*Node][]*Node
	waiting map[*Node]int
}

func (o order) add(first, then *Node) {
	o.after[first] = append(o.after[first], then)
	o.waiting[then]++
}

func (o order) addFollowers(subject *Node) {
	for _, n := range subject.Followers() {
		if n.Garbage() && !o.reaches(n, subject, map[*Node]bool{}) {
			o.add(subject, n)
		}
	}
}

func (o order) reaches(from, to *Node, seen map[*Node]bool) bool {
	seen[from] = true
	for _, n := range o.after[from] {
		if n == to || !seen[n] && o.reaches(n, to, seen) {
			return true
		}
	}
	return false
}

func (o order) next(wave []*Node) (ready []*Node) {
	for _, n := range wave {
		for _, then := range o.after[n] {
			o.waiting[then]--
			if o.waiting[then] == 0 {
				ready = append(ready, then)
			}
		}
	}
	return ready
}
