package api

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
	"unicode/utf8"
)

// These are the workflows of a cache target. CacheNode is the child workflow that the other two start for each node.
const (
	WorkflowCacheScan  = "CacheScan"
	WorkflowCacheClean = "CacheClean"
	WorkflowCacheNode  = "CacheNode"
)

// These limit one operation on a cache target.
const (
	// MaxCacheNodes keeps the parent workflow within Temporal's limits on the size of a history.
	MaxCacheNodes = 3000
	// MaxCacheEntries is the limit for each node. It keeps a list of entries small enough for a pod's log and for a
	// ConfigMap.
	MaxCacheEntries = 10_000
)

// CacheScanRequest measures a cache on every node that has a builder pod. Its report is a CacheReport, and the workflow
// ListItems returns a CacheEntry for each entry, largest first. A later clean can refer to the scan by its operation
// ID.
type CacheScanRequest struct {
	// Target is the name of the target in the worker's configuration.
	Target string `json:"target"`
	// Nodes are the only nodes to visit. The default is every node that has a builder pod.
	Nodes []string `json:"nodes,omitempty"`
}

func (CacheScanRequest) Workflow() string { return WorkflowCacheScan }

func (r CacheScanRequest) TargetName() string { return r.Target }

func (r CacheScanRequest) Validate() error {
	if err := validateCacheNodes(r.Nodes...); err != nil {
		return err
	}
	return ValidateTarget(r.Target)
}

// CacheRule chooses the entries to remove. If both fields are set, only unused entries are removed, and only until
// enough space is free. In an entry that the target lists under trim, the rule chooses single files instead.
type CacheRule struct {
	// UnusedFor chooses the entries that were last used longer ago than this.
	UnusedFor *Duration `json:"unusedFor,omitempty"`
	// Free chooses the least recently used entries until this much of the disk is free.
	Free CacheSpace `json:"free,omitempty"`
}

// CacheCleanRequest removes cache entries. Its report is a CacheReport, and the workflow ListItems returns a CacheEntry
// for each entry that was removed, or that a dry run would remove.
type CacheCleanRequest struct {
	// Target is the name of the target in the worker's configuration.
	Target string `json:"target"`
	// DryRun lists what would be removed, and removes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// Nodes are the only nodes to visit. The default is every node that has a builder pod.
	Nodes []string `json:"nodes,omitzero"`
	// Scan is the ID of a scan to choose from. Without it, each node is scanned afresh.
	Scan string `json:"scan,omitempty"`
	// Entries names entries that Scan listed. On each node either all of them are removed, or none.
	Entries []string `json:"entries,omitzero"`
	CacheRule
	// Plan is the ID of a dry run. The entries that it listed are removed if they have not changed since.
	Plan string `json:"plan,omitempty"`
}

func (CacheCleanRequest) Workflow() string { return WorkflowCacheClean }

func (r CacheCleanRequest) TargetName() string { return r.Target }

func (r CacheCleanRequest) Validate() error {
	if len(r.Entries) > MaxCacheEntries {
		return BadInput("the request names %d entries, and the limit is %d", len(r.Entries), MaxCacheEntries)
	}
	for _, name := range r.Entries {
		if err := ValidateCacheEntry(name); err != nil {
			return err
		}
	}
	for _, id := range []string{r.Scan, r.Plan} {
		err := ValidateID(id)
		if id != "" && err != nil {
			return err
		}
	}
	if _, err := r.Free.Of(0); err != nil {
		return BadInput("free (--free): %v", err)
	}
	if err := r.validateChoice(); err != nil {
		return err
	}
	return CacheScanRequest{Target: r.Target, Nodes: r.Nodes}.Validate()
}

func (r CacheCleanRequest) validateChoice() error {
	named, ruled := len(r.Entries) > 0, r.CacheRule != CacheRule{}
	switch {
	case r.Plan != "" && (named || ruled || r.Scan != ""):
		return BadInput("a plan (--plan) has chosen its entries already; leave out --scan, --entry, --unused-for and --free")
	case named && ruled:
		return BadInput("either name entries (--entry), or choose them by unusedFor (--unused-for) and free (--free), not both")
	case named && r.Scan == "":
		return BadInput(`entries (--entry) need the ID of the scan (--scan) that lists them; ` +
			`run "drydock cache scan TARGET" to get one`)
	case !named && !ruled && r.Plan == "":
		return BadInput("say what to remove: unusedFor (--unused-for 14d), free (--free 20%%), " +
			"or entries of a scan (--scan ID --entry NAME)")
	}
	return nil
}

// CacheNodeRequest runs one node's share of a scan or a clean. All other settings come from that parent operation,
// which must be running. Its report is a CacheNodeReport.
type CacheNodeRequest struct {
	// Target is the name of the target in the worker's configuration.
	Target string `json:"target"`
	// Parent is the ID of the scan or the clean.
	Parent string `json:"parent"`
	// Node is the name of the node.
	Node string `json:"node"`
}

func (CacheNodeRequest) Workflow() string { return WorkflowCacheNode }

func (r CacheNodeRequest) TargetName() string { return r.Target }

func (r CacheNodeRequest) Validate() error {
	if err := ValidateID(r.Parent); err != nil {
		return BadInput("parent: %v", err)
	}
	return CacheScanRequest{Target: r.Target, Nodes: []string{r.Node}}.Validate()
}

// CacheNodeID returns the ID of an operation's child on one node, which is PARENT/NODE. An ID that would be too long is
// cut short and ends in a hash.
func CacheNodeID(parent, node string) string {
	id := parent + "/" + node
	if len(id) <= MaxIDLength {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	suffix := "-" + hex.EncodeToString(sum[:12])
	return strings.ToValidUTF8(id[:MaxIDLength-len(suffix)], "") + suffix
}

var cacheNodeName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)

func validateCacheNodes(names ...string) error {
	if len(names) > MaxCacheNodes {
		return BadInput("the request names %d nodes, and the limit is %d", len(names), MaxCacheNodes)
	}
	for _, name := range names {
		if !cacheNodeName.MatchString(name) {
			return BadInput("%.80q is not a valid node name", name)
		}
	}
	return nil
}

// ValidateCacheEntry checks that name can be an entry: a direct child of a cache's root.
func ValidateCacheEntry(name string) error {
	switch {
	case name == "" || name == "." || name == ".." || len(name) > 255 || strings.ContainsAny(name, "/\x00"):
		return BadInput("%.80q is not an entry: an entry is the name of a direct child of the cache's root", name)
	case !utf8.ValidString(name):
		return BadInput("%.80q is not an entry: its name is not UTF-8", name)
	case strings.HasPrefix(name, ".drydock") || name == "lost+found":
		return BadInput("%.80q is not an entry: lost+found and names that begin with .drydock are reserved", name)
	}
	return nil
}
