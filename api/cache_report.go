package api

import (
	"fmt"
	"time"
)

// CacheSource says where a node's cache is, and from which builder pod's spec that path was read.
type CacheSource struct {
	// Node is the name of the node.
	Node string `json:"node"`
	// NodeUID is the node's UID.
	NodeUID string `json:"nodeUID"`
	// Pod is the name of the builder pod.
	Pod string `json:"pod"`
	// PodUID is the builder pod's UID.
	PodUID string `json:"podUID"`
	// HostPath is the cache's directory on the node.
	HostPath string `json:"hostPath"`
}

// CacheEntry is one direct child of a cache's root, as a scan found it.
type CacheEntry struct {
	// Name is the entry's name in the cache's root.
	Name string `json:"name"`
	// Bytes is the entry's size on disk.
	Bytes int64 `json:"bytes"`
	// Files counts the entry's files, directories and links.
	Files int64 `json:"files"`
	// LastUsed is the latest modification time of anything in the entry. "drydock claim" updates it.
	LastUsed time.Time `json:"lastUsed"`
	// Fingerprint identifies the entry's state. A clean that follows a scan or a plan keeps an entry whose fingerprint has
	// changed.
	Fingerprint string `json:"fingerprint"`
	// Refusal says why the entry cannot be removed. It is empty if it can.
	Refusal string `json:"refusal,omitempty"`
	// Trimmed is true in a clean's list if only the entry's old files go. Bytes, Files and LastUsed then describe those files.
	Trimmed bool `json:"trimmed,omitempty"`
	// ScannedAt is when the files of a trimmed entry were chosen. A clean that follows the plan keeps any that came later.
	ScannedAt time.Time `json:"scannedAt,omitzero"`
	// Source says where the entry is. It is empty in the list of a single node's operation, because that operation's report
	// has it.
	Source CacheSource `json:"source,omitzero"`
}

// CacheAmount is the total size of some entries.
type CacheAmount struct {
	// Entries counts the entries.
	Entries int64 `json:"entries"`
	// Files counts their files, directories and links.
	Files int64 `json:"files"`
	// Bytes is their size on disk.
	Bytes int64 `json:"bytes"`
}

// Add adds another amount to this one.
func (a *CacheAmount) Add(more CacheAmount) {
	a.Entries += more.Entries
	a.Files += more.Files
	a.Bytes += more.Bytes
}

// Amount returns the size of this one entry.
func (e CacheEntry) Amount() CacheAmount {
	return CacheAmount{Entries: 1, Files: e.Files, Bytes: e.Bytes}
}

// CacheFigures are what a scan or clean did, on one node or on all.
type CacheFigures struct {
	// DryRun is true if the operation only showed what it would do.
	DryRun bool `json:"dryRun"`
	// Found is the total of the entries that were examined.
	Found CacheAmount `json:"found"`
	// Removed is the total that was removed, or that a dry run would remove.
	Removed CacheAmount `json:"removed"`
	// Trimmed is the part of Removed that was taken from inside entries, which themselves stay.
	Trimmed CacheAmount `json:"trimmed,omitzero"`
	// Reprieved counts the entries that were chosen for removal but kept. A warning gives the reason for each.
	Reprieved int64 `json:"reprieved"`
	// Leftovers counts entries that a clean renamed for removal but did not finish removing. The next clean removes
	// them.
	Leftovers int64 `json:"leftovers"`
	// Warnings are problems that did not stop the operation.
	Warnings []Warning `json:"warnings"`
	// WarningsOmitted counts the warnings that did not fit into the report.
	WarningsOmitted int64 `json:"warningsOmitted,omitempty"`
}

// Removal says in words what Removed counts, such as "2 entries" or "1 entry and 40 old files of 2 other entries".
func (f CacheFigures) Removal() string {
	counted := func(n int64, one, many string) string {
		if n == 1 {
			return "1 " + one
		}
		return fmt.Sprintf("%d %s", n, many)
	}
	whole := counted(f.Removed.Entries-f.Trimmed.Entries, "entry", "entries")
	files := counted(f.Trimmed.Files, "old file", "old files")
	switch f.Trimmed.Entries {
	case 0:
		return whole
	case f.Removed.Entries:
		return files + " of " + counted(f.Trimmed.Entries, "entry", "entries")
	}
	return whole + " and " + files + " of " + counted(f.Trimmed.Entries, "other entry", "other entries")
}

// CacheNodeReport is the report of one node's operation.
type CacheNodeReport struct {
	CacheFigures
	// Source says where the node's cache is.
	Source CacheSource `json:"source,omitzero"`
}

// CacheReport is the report of a scan or a clean.
type CacheReport struct {
	CacheFigures
	// Nodes counts the nodes by how their child operations ended.
	Nodes CacheNodeCounts `json:"nodes"`
	// Problems lists up to 50 of the nodes that did not succeed, beginning with those that need attention.
	Problems []CacheProblem `json:"problems"`
}

// CacheNodeCounts counts an operation's nodes by how their child operations ended.
type CacheNodeCounts struct {
	// Total counts all the nodes that the operation was to visit.
	Total int `json:"total"`
	// Succeeded counts the nodes on which the work was done.
	Succeeded int `json:"succeeded"`
	// Refused counts the nodes on which the work was not safe, and nothing was changed.
	Refused int `json:"refused"`
	// Failed counts the nodes on which the work failed.
	Failed int `json:"failed"`
	// Canceled counts the nodes whose work was canceled.
	Canceled int `json:"canceled"`
	// NeedsAttention counts the nodes whose child operation waits for a person.
	NeedsAttention int `json:"needsAttention"`
	// FiguresUnknown counts the nodes whose executor pod ended without a result, and so may have removed more than the
	// report says. Each is also in one of the counts above.
	FiguresUnknown int `json:"figuresUnknown"`
}

// CacheProblem says why one node did not succeed.
type CacheProblem struct {
	// Node is the name of the node.
	Node string `json:"node"`
	// ID is the ID of the node's child operation.
	ID string `json:"id"`
	// Cause classifies the problem.
	Cause Cause `json:"cause"`
	// Message describes the problem.
	Message string `json:"message"`
}
