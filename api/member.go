package api

import "regexp"

// WorkflowMemberRetire is the name of the workflow that retires one member of a clustered database.
const WorkflowMemberRetire = "MemberRetire"

// These are the steps of a retirement, as its status shows them.
const (
	// StepMemberJudge decides what to do with the member.
	StepMemberJudge Step = "judge"
	// StepMemberMove empties the member, and proves that it is empty.
	StepMemberMove Step = "move"
	// StepMemberRelease lets the pod stop, and deletes its PVC if the member is empty.
	StepMemberRelease Step = "release"
	// StepMemberForget waits for the member to stop, and removes it from the database's list.
	StepMemberForget Step = "forget"
	// StepMemberReplace joins the replacement pod to the database.
	StepMemberReplace Step = "replace"
)

// MemberTrigger says which deletion made the guard start a retirement. The guard is the part of the worker that watches
// the members' pods and PersistentVolumeClaims (PVCs).
type MemberTrigger string

// The guard reacts to the deletion of a member's pod, and to the deletion of its PVC.
const (
	// MemberPodDeleted means that the member's pod is being deleted.
	MemberPodDeleted MemberTrigger = "pod"
	// MemberClaimDeleted means that the member's PVC is being deleted.
	MemberClaimDeleted MemberTrigger = "claim"
)

// MemberRetireRequest asks to empty a member, and then to delete its PVC and its pod. Its report is a MemberReport.
type MemberRetireRequest struct {
	// Target is the name of the target in the worker's configuration.
	Target string `json:"target"`
	// Pod is the name of the member's pod, without its namespace.
	Pod string `json:"pod"`
	// UID, if set, must be the pod's UID. It keeps a replacement pod of the same name from being retired instead.
	UID string `json:"uid,omitempty"`
	// DryRun reports what would be done with the member, and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// Replace joins the pod that replaces this one to the database. The default is the target's replace.
	Replace *bool `json:"replace,omitempty"`
	// Guard is set if the guard started the operation. The member is then emptied only if its data is about to be lost.
	Guard MemberTrigger `json:"guard,omitempty"`
}

func (MemberRetireRequest) Workflow() string { return WorkflowMemberRetire }

func (r MemberRetireRequest) TargetName() string { return r.Target }

var (
	memberPodName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
	memberPodUID  = regexp.MustCompile(`^[A-Za-z0-9-]{0,64}$`)
)

func (r MemberRetireRequest) Validate() error {
	switch {
	case r.Pod == "":
		return BadInput(`the request names no pod; set "pod" to the name of the member's pod`)
	case !memberPodName.MatchString(r.Pod):
		return BadInput("%.80q is not a pod's name; give it without a namespace, such as valkey-2", r.Pod)
	case !memberPodUID.MatchString(r.UID):
		return BadInput("%.80q is not a pod's UID", r.UID)
	case r.Guard != "" && r.Guard != MemberPodDeleted && r.Guard != MemberClaimDeleted:
		return BadInput(`guard must be "pod" or "claim", not %.80q`, r.Guard)
	case r.Guard != "" && r.UID == "":
		return BadInput("a request with guard needs uid as well; set uid to the pod's UID")
	}
	return ValidateTarget(r.Target)
}

// MemberRole says what a member contributes to its database.
type MemberRole string

// These are the roles of a member.
const (
	// MemberData is a member that holds a share of the data.
	MemberData MemberRole = "data"
	// MemberVoting is a member that counts toward the quorum.
	MemberVoting MemberRole = "voting"
	// MemberLearner is an etcd member that has a copy of the data, and no vote.
	MemberLearner MemberRole = "learner"
)

// Emptying returns the action that empties a member of this role.
func (r MemberRole) Emptying() MemberAction {
	if r == MemberVoting || r == MemberLearner {
		return MemberRemove
	}
	return MemberMove
}

// MemberAction is what Drydock decides to do with a member.
type MemberAction string

// These are the possible actions.
const (
	// MemberRelease lets the pod stop without moving its data, and does not delete its PVC.
	MemberRelease MemberAction = "release"
	// MemberRefuse changes nothing, because retiring the member would not be safe.
	MemberRefuse MemberAction = "refuse"
	// MemberRemove takes a voting member or a learner out of its cluster, and then deletes its PVC.
	MemberRemove MemberAction = "remove"
	// MemberMove moves a member's data to the others, and then deletes its PVC.
	MemberMove MemberAction = "move"
)

// Empties reports whether the action ends with the member's PVC deleted.
func (a MemberAction) Empties() bool { return a == MemberRemove || a == MemberMove }

// MemberReport says what was decided about a member, and how much of that was carried out.
type MemberReport struct {
	// DryRun is true if the operation only showed what it would do.
	DryRun bool `json:"dryRun"`
	// Pod is the name of the member's pod.
	Pod string `json:"pod"`
	// UID is the pod's UID.
	UID string `json:"uid"`
	// Claim is the name of the member's PVC, if it has one.
	Claim string `json:"claim,omitempty"`
	// Member is the database's own ID for the member. It is empty if the database was not asked.
	Member string `json:"member,omitempty"`
	// Role says what the member contributes. It is empty if the database was not asked.
	Role MemberRole `json:"role,omitempty"`

	// Action is what Drydock decided to do with the member.
	Action MemberAction `json:"action,omitempty"`
	// Reason says why it decided so.
	Reason string `json:"reason,omitempty"`

	// CleanedOut is true once the member is proved to be empty.
	CleanedOut bool `json:"cleanedOut"`
	// ClaimDeleted is true once the member's PVC has been deleted.
	ClaimDeleted bool `json:"claimDeleted"`
	// Released is true once the pod has been allowed to stop.
	Released bool `json:"released"`
	// Replace is set if the operation is to join the replacement pod to the database.
	Replace bool `json:"replace,omitempty"`
	// Replacement is set once the replacement pod has joined.
	Replacement *MemberReplacement `json:"replacement,omitempty"`
	// Next says how to join the replacement pod, which starts empty, to the database, if that is still to be done.
	Next string `json:"next,omitempty"`
	// Warnings are problems that did not stop the operation.
	Warnings []Warning `json:"warnings"`
}

// MemberReplacement is the member that has taken a retired member's place.
type MemberReplacement struct {
	// Member is the database's own ID for the new member.
	Member string `json:"member"`
	// As says what the new member has become, such as "a primary with 5461 slots".
	As string `json:"as"`
}
