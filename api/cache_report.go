package api

import "time"

// CacheSource says where a node's cache is, and which builder said so.
type CacheSource struct {
	Node     string `json:"node"`
	NodeUID  string `json:"nodeUID"`
	Pod      string `json:"pod"`
	PodUID   string `json:"podUID"`
	HostPath string `json:"hostPath"`
}

// CacheEntry is one direct child of a cache's root, as a scan found it.
type CacheEntry struct {
	Name string `json:"name"`
	// Bytes is its size on disk. Files counts directories and links too.
	Bytes int64 `json:"bytes"`
	Files int64 `json:"files"`
	// LastUsed is the latest modification time in its tree, which a claim sets.
	LastUsed    time.Time `json:"lastUsed"`
	Fingerprint string    `json:"fingerprint"`
	// Refusal says why it cannot be removed.
	Refusal string `json:"refusal,omitempty"`
	// Source is left out of a single node's list, whose report has it.
	Source CacheSource `json:"source,omitzero"`
}

// CacheAmount sums entries.
type CacheAmount struct {
	Entries int64 `json:"entries"`
	Files   int64 `json:"files"`
	Bytes   int64 `json:"bytes"`
}

// Add counts more.
func (a *CacheAmount) Add(more CacheAmount) {
	a.Entries += more.Entries
	a.Files += more.Files
	a.Bytes += more.Bytes
}

// Amount is the entry alone.
func (e CacheEntry) Amount() CacheAmount {
	return CacheAmount{Entries: 1, Files: e.Files, Bytes: e.Bytes}
}

// CacheFigures are what a scan or clean did, on one node or on all.
type CacheFigures struct {
	DryRun bool `json:"dryRun"`
	// Found is what was there to choose from.
	Found CacheAmount `json:"found"`
	// Removed is what went, or in a dry run would.
	Removed CacheAmount `json:"removed"`
	// Reprieved counts the chosen entries that stayed. A warning says why.
	Reprieved int64 `json:"reprieved"`
	// Leftovers counts entries that an interrupted clean set aside, and that the next one removes.
	Leftovers       int64     `json:"leftovers"`
	Warnings        []Warning `json:"warnings"`
	WarningsOmitted int64     `json:"warningsOmitted,omitempty"`
}

// CacheNodeReport is the report of one node's operation.
type CacheNodeReport struct {
	CacheFigures
	Source CacheSource `json:"source,omitzero"`
}

// CacheReport is the report of a scan or a clean.
type CacheReport struct {
	CacheFigures
	Nodes CacheNodeCounts `json:"nodes"`
	// Problems are the first of the nodes that did not succeed, those that need attention first.
	Problems []CacheProblem `json:"problems"`
}

// CacheNodeCounts counts an operation's nodes by how their parts ended.
type CacheNodeCounts struct {
	Total          int `json:"total"`
	Succeeded      int `json:"succeeded"`
	Refused        int `json:"refused"`
	Failed         int `json:"failed"`
	Canceled       int `json:"canceled"`
	NeedsAttention int `json:"needsAttention"`
	// FiguresUnknown counts those of them whose executor may have removed more than the report says.
	FiguresUnknown int `json:"figuresUnknown"`
}

// CacheProblem is why one node did not succeed.
type CacheProblem struct {
	Node string `json:"node"`
	// ID is that of the node's own operation.
	ID      string `json:"id"`
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}
