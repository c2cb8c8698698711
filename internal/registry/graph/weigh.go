package graph

// Weigh returns, for each root, the weight of the nodes that keeping it would keep, apart from those that are kept
// already or that an earlier root would keep. Removing the roots from the last to the first therefore frees exactly
// these amounts, whatever they share. It visits each node at most once, and must not run concurrently on one graph.
func Weigh(roots []*Node, weight func(*Node) int64) []int64 {
	weights := make([]int64, len(roots))
	for i, root := range roots {
		root.walk(true, func(n *Node) { weights[i] += weight(n) })
	}
	for _, root := range roots {
		root.walk(false, func(*Node) {})
	}
	return weights
}

// walk follows the same edges as Keep, and sets weighed to mark in each node that it visits.
func (n *Node) walk(mark bool, visit func(*Node)) {
	if n.Cause != nil || (n.marks&weighed != 0) == mark {
		return
	}
	n.marks ^= weighed
	visit(n)
	for _, need := range n.Needs() {
		need.walk(mark, visit)
	}
	for _, follower := range n.Followers() {
		follower.walk(mark, visit)
	}
}
