package api

import "regexp"

// WorkflowMemberRetire is the workflow of a members target.
const WorkflowMemberRetire = "MemberRetire"

// The steps of a retirement.
const (
	StepMemberJudge   Step = "judge"
	StepMemberMove    Step = "move"
	StepMemberRelease Step = "release"
	StepMemberForget  Step = "forget"
)

// MemberTrigger is what the guard saw being deleted.
type MemberTrigger string

// The guard's triggers.
const (
	MemberPodDeleted   MemberTrigger = "pod"
	MemberClaimDeleted MemberTrigger = "claim"
)

// MemberRetireRequest empties a member, and deletes its claim and its pod. Its report is a MemberReport.
type MemberRetireRequest struct {
	Target string `json:"target"`
	Pod    string `json:"pod"`
	// UID, if set, is the only pod of that name that may be retired.
	UID    string `json:"uid,omitempty"`
	DryRun bool   `json:"dryRun,omitempty"`
	// Guard is set by the guard. The member is then emptied only if its data is about to go anyway.
	Guard MemberTrigger `json:"guard,omitempty"`
}

// Workflow implements Request.
func (MemberRetireRequest) Workflow() string { return WorkflowMemberRetire }

// TargetName implements Request.
func (r MemberRetireRequest) TargetName() string { return r.Target }

var (
	memberPodName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
	memberPodUID  = regexp.MustCompile(`^[A-Za-z0-9-]{0,64}$`)
)

// Validate implements Request.
func (r MemberRetireRequest) Validate() error {
	switch {
	case r.Pod == "":
		return BadInput("the request names no pod")
	case !memberPodName.MatchString(r.Pod):
		return BadInput("%.80q is not a pod's name; give it without a namespace, such as valkey-2", r.Pod)
	case !memberPodUID.MatchString(r.UID):
		return BadInput("%.80q is not a pod's UID", r.UID)
	case r.Guard != "" && r.Guard != MemberPodDeleted && r.Guard != MemberClaimDeleted:
		return BadInput(`guard is "pod" or "claim", not %.80q`, r.Guard)
	case r.Guard != "" && r.UID == "":
		return BadInput("guard needs uid, the pod's UID")
	}
	return ValidateTarget(r.Target)
}

// MemberRole is what a database loses with a member.
type MemberRole string

// The roles.
const (
	MemberData   MemberRole = "data"
	MemberVoting MemberRole = "voting"
)

// Emptying is the action that empties a member of this role.
func (r MemberRole) Emptying() MemberAction {
	if r == MemberVoting {
		return MemberRemove
	}
	return MemberMove
}

// MemberAction is what a verdict decides.
type MemberAction string

// The actions.
const (
	// MemberRelease lets the pod go as it is, and keeps its claim.
	MemberRelease MemberAction = "release"
	// MemberRefuse changes nothing.
	MemberRefuse MemberAction = "refuse"
	// MemberRemove takes a voting member out of its cluster, and then deletes its claim.
	MemberRemove MemberAction = "remove"
	// MemberMove moves a member's data to the others, and then deletes its claim.
	MemberMove MemberAction = "move"
)

// Empties reports whether the action ends with the member's claim deleted.
func (a MemberAction) Empties() bool { return a == MemberRemove || a == MemberMove }

// MemberReport is the verdict on a member, and how far it was carried out.
type MemberReport struct {
	DryRun bool   `json:"dryRun"`
	Pod    string `json:"pod"`
	UID    string `json:"uid"`
	Claim  string `json:"claim,omitempty"`
	// Member is the database's own ID for it. Like Role it is empty if the database was not asked.
	Member string     `json:"member,omitempty"`
	Role   MemberRole `json:"role,omitempty"`

	Action MemberAction `json:"action,omitempty"`
	Reason string       `json:"reason,omitempty"`

	CleanedOut   bool `json:"cleanedOut"`
	ClaimDeleted bool `json:"claimDeleted"`
	Released     bool `json:"released"`
	// Next says how a replacement pod, which arrives empty, joins the database.
	Next     string    `json:"next,omitempty"`
	Warnings []Warning `json:"warnings"`
}
