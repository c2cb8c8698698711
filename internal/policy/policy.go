// Package policy holds the rules that the worker's configuration sets for a target: limits, maintenance windows, the need for
// approval, and the changes that admission may make to an executor's pod. Only the first two can be overridden.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
)

// Apps is the kind of target whose rules stand in one section of the configuration, and cover every application.
const Apps = "apps"

// Rules are the rules of one target. The zero value restricts nothing.
type Rules struct {
	// Limits are bounds on what a request may ask for. A request that would pass one is refused. A limit that is blank, or
	// that means nothing for the kind of target, is an error.
	Limits Limits `json:"limits,omitzero"`
	// Windows are the maintenance windows. If there are any, an operation that destroys or stops something may start only in
	// one of them.
	Windows Windows `json:"windows,omitempty"`
	// Approval makes each operation that destroys something wait until people have approved its plan.
	Approval *Approval `json:"approval,omitempty"`
	// AllowChanges names what admission may change in an executor's pod, such as env.HTTPS_PROXY or volumes.ca-*.
	AllowChanges []string `json:"allowChanges,omitempty"`
	// Fingerprint is a hash of these rules and of the target's settings. A plan is void once it has changed.
	Fingerprint string `json:"-"`
}

// Approval says that people must approve an operation's plan before it destroys anything.
type Approval struct {
	// Count is the number of different people who must approve.
	Count int `json:"count"`
	// Expires is how long after its plan was made the operation may still start, up to 30d. The default is 24h.
	Expires api.Duration `json:"expires,omitempty"`
	// Namespace is where approvals and overrides are written. The default is the worker's own, or else the target's.
	Namespace string `json:"namespace,omitempty"`
	// Above exempts a registry's small collections, as in {tags: 500}. Only one with the target's own settings, which sets
	// aside each image that it removes, can be exempt.
	Above *Threshold `json:"above,omitempty"`
}

const (
	maxApprovers = 20
	// MaxExpiry is the longest that an operation can wait for approval.
	MaxExpiry = 30 * 24 * time.Hour
)

// Lifetime returns Expires, or its default.
func (a Approval) Lifetime() time.Duration { return cmp.Or(a.Expires.Std(), 24*time.Hour) }

func (a *Approval) validate(kind string) error {
	switch {
	case a == nil:
	case a.Count < 1 || a.Count > maxApprovers:
		return fmt.Errorf("approval.count is %d; set it to the number of people who must approve, from 1 to %d", a.Count, maxApprovers)
	case a.Expires.Std() > MaxExpiry:
		return fmt.Errorf("approval.expires is %s, and may be at most %s", a.Expires, api.Duration(MaxExpiry))
	case a.Namespace != "" && len(validation.IsDNS1123Label(a.Namespace)) > 0:
		return fmt.Errorf("approval.namespace: %q is not a valid namespace name", a.Namespace)
	default:
		return a.Above.validate(kind)
	}
	return nil
}

// changeable lists the parts of a pod with which an entry of AllowChanges can begin.
var changeable = []string{
	"affinity", "args", "command", "containers", "env", "envFrom", "hooks", "hostAliases", "hostIPC", "hostNetwork", "hostPID", "image",
	"initContainers", "securityContext", "serviceAccount", "volumes", "workingDir",
}

// Check returns an error if the rules are malformed, or mean nothing for this kind of target.
func (r Rules) Check(kind string) error {
	if len(r.AllowChanges) > 0 && (kind == Apps || kind == "members") {
		return fmt.Errorf("allowChanges has no meaning for %s, whose operations run no pod; remove it", kind)
	}
	for _, pattern := range r.AllowChanges {
		part, _, _ := strings.Cut(pattern, ".")
		_, err := path.Match(pattern, "")
		if err != nil || !slices.Contains(changeable, part) {
			return fmt.Errorf("allowChanges: %q names no part of a pod; write it like env.HTTPS_PROXY, beginning with one of %s",
				pattern, strings.Join(changeable, ", "))
		}
	}
	return errors.Join(r.Limits.validate(kind), r.Windows.validate(), r.Approval.validate(kind))
}

// Book holds the rules of all of a worker's targets.
type Book struct {
	Targets map[string]Rules
	Apps    Rules
}

// Of returns the rules of a target of this kind. A nil Book has none.
func (b *Book) Of(kind, target string) Rules {
	switch {
	case b == nil:
		return Rules{}
	case kind == Apps:
		return b.Apps
	}
	return b.Targets[target]
}
