package member

import (
	"fmt"

	"github.com/drydock-ops/drydock/api"
)

// Situation is everything that the verdict on a member depends on.
type Situation struct {
	// Requested is set if a person asked for the retirement. Begun is set once this operation has begun to empty the
	// member.
	Requested, Begun bool

	PodDeleted, WorkloadDeleted bool
	// ClaimDeleted is set if the member's PVC is being deleted or is already gone.
	ClaimDeleted bool
	// DiesWithPod is set if the volume is deleted with the pod, as an emptyDir is, or a PVC that the pod owns.
	DiesWithPod bool
	// NodeCordoned is set if the pod's node is cordoned or gone. VolumeBound is set if the volume exists only on that
	// node.
	NodeCordoned, VolumeBound bool

	// Terminated is set if the member will never run again. Down says why it is not running now.
	Terminated bool
	Down       string
	// Obstacle says why the member cannot be judged, or why its PVC must not be deleted.
	Obstacle string

	// Emptied is set if the member has just been proved empty.
	Emptied bool
	// Standing is nil until the database has been asked.
	Standing *Standing
}

// Verdict is what to do with a member. Its Action is empty if the database must first be asked for the Standing.
type Verdict struct {
	Action api.MemberAction
	Reason string
	// Warn is set if the member is released although its data should have been moved.
	Warn bool
}

// Loss says why the member's data is about to be lost, or returns "" if the data will still be there.
func (s Situation) Loss() string {
	switch {
	case s.Requested:
		return "its retirement was requested"
	case s.ClaimDeleted:
		return "its PVC is being deleted"
	case s.PodDeleted && s.DiesWithPod:
		return "its volume is deleted with its pod"
	case s.PodDeleted && s.NodeCordoned && s.VolumeBound:
		return "its node is out of service and its volume is bound to that node"
	case s.Begun:
		// A half-emptied member is worse than a full or an empty one, so a retirement continues even if its cause is
		// gone.
		return "its retirement has begun"
	}
	return ""
}

// Judge decides what happens to a member.
func Judge(s Situation) Verdict {
	v := judge(s)
	if v.Action == api.MemberRelease && s.Requested && !s.PodDeleted {
		// The pod is not deleted, so there is nothing to release, and success would tell the requester that the data is
		// safe.
		return refuse("%s, so it cannot be emptied", v.Reason)
	}
	return v
}

func judge(s Situation) Verdict {
	loss := s.Loss()
	switch {
	case s.WorkloadDeleted:
		return Verdict{Action: api.MemberRelease, Reason: "its whole workload is being deleted"}
	case loss == "":
		return Verdict{Action: api.MemberRelease, Reason: "this is a plain restart, and its data will still be there"}
	case s.Emptied && s.Standing != nil:
		return Verdict{Action: s.Standing.Role.Emptying(), Reason: loss + ", and it is empty already"}
	case s.Terminated:
		return Verdict{Action: api.MemberRelease, Reason: "it terminated before it was proved empty", Warn: true}
	case s.Down != "":
		return Verdict{Action: api.MemberRelease, Reason: "it has failed: " + s.Down, Warn: true}
	case s.Obstacle != "":
		return refuse("%s", s.Obstacle)
	case s.Standing == nil:
		return Verdict{}
	}
	return weigh(*s.Standing, loss, s.Requested)
}

func weigh(s Standing, loss string, requested bool) Verdict {
	voting := s.Role == api.MemberVoting
	switch quorum := s.Seats/2 + 1; {
	case s.Failed:
		return Verdict{Action: api.MemberRelease, Reason: "it has failed: its database has marked it as failed", Warn: true}
	case s.Role == api.MemberLearner && s.Healthy == 0:
		return refuse("it is a learner, and no voting member of its cluster is healthy, so it may have the only copy")
	case s.Role == api.MemberLearner:
		return Verdict{Action: api.MemberRemove, Reason: loss + ", and it is a learner, which has no vote"}
	case voting && s.Others == 0:
		return refuse("it is the last voting member")
	case voting && s.Healthy < quorum:
		return refuse("the quorum needs %d healthy voting members, and %d would remain", quorum, s.Healthy)
	case !voting && s.Available < s.Needed:
		return refuse("too few members would remain: its data needs %d, and %d can take it", s.Needed, s.Available)
	case s.Obstacle != "":
		return refuse("%s", s.Obstacle)
	case voting && s.Vacancy != "" && !requested:
		// Each removal makes the quorum smaller, so the quorum's check alone would let the cluster shrink to one member.
		return refuse("a replacement is missing, so the guard removes no further voting member: %s", s.Vacancy)
	case voting:
		reason := fmt.Sprintf("%s, and %d of the other %d voting members are healthy", loss, s.Healthy, s.Others)
		if s.Vacancy != "" {
			reason += "; a replacement is missing already: " + s.Vacancy
		}
		return Verdict{Action: api.MemberRemove, Reason: reason}
	}
	return Verdict{Action: api.MemberMove, Reason: fmt.Sprintf("%s, and it holds %d %s", loss, s.Holds, s.Unit)}
}

func refuse(format string, args ...any) Verdict {
	return Verdict{Action: api.MemberRefuse, Reason: fmt.Sprintf(format, args...)}
}
