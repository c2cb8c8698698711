package graph

import (
	"math"
	"os"
	"runtime/debug"
	"sync"
)

// roomyNodes is the size of graph up to which the heap may double between two runs of Go's garbage collector, as it
// does by default. Such a graph takes about 16 MB.
const roomyNodes = 200_000

// heapGrowth returns by how many percent the heap may grow beyond a graph of this size. Doubling would waste a gigabyte
// at ten million keys, and a small share would make the garbage collector run all the time at a hundred thousand. The
// square root lies between the two, and has no step at which a slightly larger store becomes much slower.
func heapGrowth(nodes uint32) int {
	const least, most = 5, 100
	return max(least, int(most*math.Sqrt(roomyNodes/float64(max(nodes, roomyNodes)))))
}

// pace is the growth that this process has set. It never rises, because a second scan begins beside the remains of the
// first.
var pace = struct {
	sync.Mutex
	percent int
}{percent: heapGrowth(0)}

// paceCollector adapts Go's garbage collector to the graph's size, unless the user has set GOGC. It is called with mu
// held, for each new node.
func (t *tables) paceCollector() {
	nodes := t.blobs.last + t.nodes.last
	if nodes%chunkSize != 0 {
		return
	}
	pace.Lock()
	defer pace.Unlock()
	percent := heapGrowth(nodes)
	if percent < pace.percent && os.Getenv("GOGC") == "" {
		pace.percent = percent
		debug.SetGCPercent(percent)
	}
}
