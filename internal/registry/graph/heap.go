package graph

import (
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// These are the sizes up to which the heap may double between two runs of Go's garbage collector, as it does by default.
// A scan makes much garbage, so it gets more room. Afterwards a plan is held beside the graph, planning makes little
// garbage, and removing mostly waits for the store.
const (
	roomyForScans = 16 << 20
	roomyForPlans = 2 << 20
)

// heapGrowth returns by how many percent a heap of this many live bytes may grow. Doubling would waste 700 MB at ten
// million keys, and a small share would make the garbage collector run all the time at a hundred thousand. The square
// root lies between the two, and has no step at which a slightly larger store becomes much slower. In a
// very large heap even that share would decide whether the run fits in its memory, so mostSpare bounds it.
func heapGrowth(live, roomy uint64) int {
	const least, most, mostSpare = 5, 100, 40 << 20
	size := float64(max(live, roomy))
	return max(least, int(most*min(math.Sqrt(float64(roomy)/size), mostSpare/size)))
}

// pace holds the growth that was last set.
var pace struct {
	sync.Mutex
	percent int
}

// paceCollector adapts Go's garbage collector to the size of the heap, unless the user has set GOGC.
func paceCollector(roomy uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	pace.Lock()
	defer pace.Unlock()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := heapGrowth(live[0].Value.Uint64(), roomy)
	if percent != pace.percent {
		pace.percent = percent
		debug.SetGCPercent(percent)
	}
}

// paceInterval is after how many new nodes the garbage collector is adapted. Smaller graphs leave it alone.
const paceInterval = 16 * chunkSize

func (t *tables) count() uint32 { return t.blobs.last + t.nodes.last }

// paceScan is called with mu held, for each new node.
func (t *tables) paceScan() {
	if t.count()%paceInterval == 0 {
		paceCollector(roomyForScans)
	}
}

// hugeGraph is the number of nodes from which a scan's freed memory is worth a further run of the garbage collector.
const hugeGraph = 2 << 20

// pacePlan is called once the graph is complete. A plan's long lists do not fit in the gaps that a scan has left, so
// those are given back to the system first.
func (t *tables) pacePlan() {
	if t.count() >= hugeGraph {
		debug.FreeOSMemory()
	}
	if t.count() >= paceInterval {
		paceCollector(roomyForPlans)
	}
}
