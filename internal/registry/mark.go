package registry

import (
	"fmt"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// mark decides what stays. It reads nothing but the graph and the options. The order matters only
// to the report, in which the first reason counts.
func (c *collection) mark() {
	rules := compileRules(c.opts.Retention)
	for _, repo := range c.graph.Repositories {
		c.keepTags(repo, rules)
	}
	c.keepInUse()
	c.keepListed()
	if why := c.opts.InUse.Unknown; why != "" {
		c.Warn("", "no tag or manifest goes, because the images in use are not known: "+why)
		c.keepAll(api.KeptClusterUnknown, "the images in use are not known: "+why, func(n *graph.Node) bool {
			return n.Kind == graph.Tag || isManifest(n)
		})
	}
	if c.opts.KeepUntagged {
		c.keepAll(api.KeptUntagged, "--keep-untagged keeps every manifest", isManifest)
	}
	for _, doubt := range c.graph.Doubts {
		doubt.Node.Keep(&graph.Cause{Reason: api.KeptDoubt, Detail: "of " + doubt.Path + ": " + doubt.Problem})
	}
	c.keepRecent(func(n *graph.Node) bool { return n.Kind != graph.Blob })
	c.keepUnapproved()
	c.keepHeld() // a request for something that is set aside makes its blob look recent
	c.keepRecent(func(n *graph.Node) bool { return n.Kind == graph.Blob })
	if path := c.graph.Blind; path != "" {
		c.keepAll(api.KeptDoubt, path+" cannot be read", func(n *graph.Node) bool { return n.Kind == graph.Blob })
	}
	for _, missing := range c.graph.Missing {
		if !missing.Node.Garbage() {
			c.Warn(missing.Path, missing.Problem)
		}
	}
}

func (c *collection) keepAll(reason api.KeepReason, detail string, applies func(*graph.Node) bool) {
	cause := &graph.Cause{Reason: reason, Detail: detail}
	for n := range c.graph.Nodes() {
		if n.Garbage() && applies(n) {
			n.Keep(cause)
		}
	}
}

func (c *collection) keepRecent(among func(*graph.Node) bool) {
	cutoff := c.cutoff().UnixNano()
	c.keepAll(api.KeptRecent, fmt.Sprintf("it was pushed or pulled within the minimum age, %s", api.Duration(c.opts.MinAge)),
		func(n *graph.Node) bool { return among(n) && n.Used >= cutoff && !isHusk(n) })
}

func (c *collection) keepUnapproved() {
	if c.opts.Approved == nil {
		return
	}
	approved := map[string]bool{}
	for _, key := range *c.opts.Approved {
		approved[key] = true
	}
	c.keepAll(api.KeptUnapproved, "the confirmed plan did not list it", func(n *graph.Node) bool {
		return n.Kind == graph.Tag && n.State == graph.Present && !approved[expiredTag(n).Key()]
	})
}

func isManifest(n *graph.Node) bool { return n.Kind == graph.Revision && n.State == graph.Present }

// isHusk reports whether n is only an empty directory. Its age says nothing, since removing its
// content made it look new, and rmdir destroys nothing.
func isHusk(n *graph.Node) bool {
	return n.State == graph.Hollow && (n.Extra == nil || len(n.Parts)+len(n.History)+len(n.Followers) == 0)
}

func expiredTag(n *graph.Node) api.ExpiredTag {
	return api.ExpiredTag{Repository: n.Repo.Name(), Tag: n.Name, Digest: string(n.Link)}
}
