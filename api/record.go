package api

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// NameSource says where the name of a Person comes from.
type NameSource string

// These are the possible sources.
const (
	// FromCaller is a name that the caller put into a memo or a signal.
	FromCaller NameSource = "caller"
	// FromTemporal is the identity that Temporal recorded for a call. A client chooses its own identity, so this is
	// verified only if the server authenticated the caller and recorded that.
	FromTemporal NameSource = "temporal"
	// FromKubernetes is the user that the API server authenticated.
	FromKubernetes NameSource = "kubernetes"
)

// Person is who did something to an operation. It may also be a program.
type Person struct {
	// Name is the user's name, or the program's identity.
	Name string `json:"name"`
	// Verified is false if the name is only what the caller claimed.
	Verified bool `json:"verified"`
	// Source says where the name comes from.
	Source NameSource `json:"source"`
}

func (p Person) String() string {
	if p.Verified {
		return p.Name + " (verified by " + string(p.Source) + ")"
	}
	return p.Name + " (not verified)"
}

// Decision is one person's approval or rejection of a Proposal.
type Decision struct {
	Person
	// At is when the person decided.
	At time.Time `json:"at"`
	// Reason is the reason that the person gave, if any.
	Reason string `json:"reason,omitempty"`
}

// Cancellation is the optional payload of the cancel signal.
type Cancellation struct {
	// By names who cancels the operation. Nothing verifies it.
	By string `json:"by"`
}

// Proposal is the plan for which an operation asks approval.
type Proposal struct {
	// ID is the ID of the operation that asks.
	ID string `json:"id"`
	// Operation is the name of its workflow.
	Operation string `json:"operation"`
	// Target is the name of its target.
	Target string `json:"target"`
	// Plan is the ID of the dry run that made the plan. Its result has all that Details leaves out. It is empty if only an
	// override is needed, and no dry run was needed to tell what that lifts.
	Plan string `json:"plan"`
	// Summary says in one sentence what would be destroyed.
	Summary string `json:"summary"`
	// Details has the dry run's warnings and notes, and then a line for each of the first things that would be destroyed.
	Details []string `json:"details,omitempty"`
	// Options are the options with which the operation will run.
	Options json.RawMessage `json:"options,omitempty"`

	// Override is set if the operation needs one, besides any approvals.
	Override *Override `json:"override,omitempty"`
	// Needed is how many different people must approve.
	Needed int `json:"needed"`
	// ExpiresAt is the time by which the operation must start.
	ExpiresAt time.Time `json:"expiresAt"`
	// Namespace is where decisions are written.
	Namespace string `json:"namespace"`
	// Resource is the resource in the API group drydock.io on which an approver needs the verb "approve", with the target's
	// name.
	Resource string `json:"resource"`
	// Quorums is set if the approvers of another target must agree, as those of a clone's source must. It then lists every
	// target whose approvers are needed, and Needed and Namespace only repeat the first.
	Quorums []Quorum `json:"quorums,omitempty"`
	// Nonce is random, so that nobody can approve a plan before it exists.
	Nonce string `json:"nonce"`
}

// Quorum is how many of the people who may approve for one target are needed, and where they write their decisions.
type Quorum struct {
	// Target is the name of the target.
	Target string `json:"target"`
	// Needed is how many different people must approve for it.
	Needed int `json:"needed"`
	// Namespace is where they write their decisions.
	Namespace string `json:"namespace"`
}

// SignalRecount makes an operation that awaits approval count its decisions again, in case the worker that was watching
// them has died. It has no payload, and is no decision itself.
const SignalRecount = "recount"

// Waits reports whether the operation needs anybody's decision.
func (p Proposal) Waits() bool { return p.Needed > 0 || p.Override != nil }

// Required returns all the quorums that must be met.
func (p Proposal) Required() []Quorum {
	if len(p.Quorums) > 0 || p.Needed == 0 {
		return p.Quorums
	}
	return []Quorum{{Target: p.Target, Needed: p.Needed, Namespace: p.Namespace}}
}

// Counted says how many approvals an operation has, given the count for each required quorum. A missing count is zero.
func (p Proposal) Counted(approvals ...int) string {
	var parts []string
	for i, quorum := range p.Required() {
		count := 0
		if i < len(approvals) {
			count = approvals[i]
		}
		part := fmt.Sprintf("%d of %d approvals", count, quorum.Needed)
		if len(p.Quorums) > 0 {
			part += " for target " + quorum.Target
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " and ")
}

// Digest identifies a proposal in a decision. It covers every field, so a decision counts only for what was shown.
func (p Proposal) Digest() string {
	encoded, _ := json.Marshal(p) // Options came from JSON, so encoding cannot fail.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

// Lacks says what an operation waits for before its override, if it needs one, has been granted.
func (p Proposal) Lacks(approvals ...int) string {
	if p.Override == nil {
		return p.Awaited(approvals...)
	}
	text := "it needs an override of " + strings.Join(p.Override.Rules(), ", ")
	if p.Needed > 0 {
		text += ", and has " + p.Counted(approvals...)
	}
	return text + "; to grant the override, run: drydock override " + ShellWord(p.ID)
}

// Awaited says how many approvals an operation has, and how to give one.
func (p Proposal) Awaited(approvals ...int) string {
	return fmt.Sprintf(`it has %s; to read its plan and approve it, run: drydock approve %s`, p.Counted(approvals...), ShellWord(p.ID))
}
