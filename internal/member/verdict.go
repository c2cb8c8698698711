package member

import (
	"fmt"

	"github.com/drydock-ops/drydock/api"
)

// Situation is everything that a verdict depends on.
type Situation struct {
	// Requested is set if a person asked for the retirement, and Begun once it is being carried out.
	Requested, Begun bool

	PodDeleted, WorkloadDeleted bool
	// ClaimDeleted is also set if the claim is gone already.
	ClaimDeleted bool
	// DiesWithPod is set for an emptyDir, and for a claim that the pod owns.
	DiesWithPod bool
	// NodeCordoned is also set if the Node is gone.
	NodeCordoned, VolumeBound bool

	// Terminated is set if the member will never run again. Down says why it does not run now.
	Terminated bool
	Down       string
	// Obstacle says why the member cannot be judged, or its claim not be deleted.
	Obstacle string

	// Emptied is set if the member has just been proved empty.
	Emptied bool
	// Standing is nil until the database has been asked.
	Standing *Standing
}

// Verdict is what to do with a member. It has no Action if that depends on a Standing that is missing.
type Verdict struct {
	Action api.MemberAction
	Reason string
	// Warn is set if the member goes with data that should have been moved.
	Warn bool
}

// Loss says why the member's data is about to go, or returns "" if it will still be there.
func (s Situation) Loss() string {
	switch {
	case s.Requested:
		return "its retirement was requested"
	case s.ClaimDeleted:
		return "its claim is being deleted"
	case s.PodDeleted && s.DiesWithPod:
		return "its volume goes with its pod"
	case s.PodDeleted && s.NodeCordoned && s.VolumeBound:
		return "its node is out of service and its volume is bound to that node"
	case s.Begun:
		// Half a retirement is worse than either end of it.
		return "its retirement has begun"
	}
	return ""
}

// Judge decides what happens to a member.
func Judge(s Situation) Verdict {
	v := judge(s)
	if v.Action == api.MemberRelease && s.Requested && !s.PodDeleted {
		// Nothing waits to be released, and success would tell the requester that the data is safe.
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
		return Verdict{Action: api.MemberRelease, Reason: "a plain restart: its data will still be there"}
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
	return weigh(*s.Standing, loss)
}

func weigh(s Standing, loss string) Verdict {
	voting := s.Role == api.MemberVoting
	switch quorum := s.Seats/2 + 1; {
	case s.Failed:
		return Verdict{Action: api.MemberRelease, Reason: "it has failed: its database has given it up", Warn: true}
	case voting && s.Others == 0:
		return refuse("it is the last voting member")
	case voting && s.Healthy < quorum:
		return refuse("the quorum needs %d healthy voting members, and %d would remain", quorum, s.Healthy)
	case !voting && s.Available < s.Needed:
		return refuse("too few members would remain: its data needs %d, and %d can take it", s.Needed, s.Available)
	case s.Obstacle != "":
		return refuse("%s", s.Obstacle)
	case voting:
		return Verdict{Action: api.MemberRemove, Reason: fmt.Sprintf("%s, and %d of the other %d voting members are healthy", loss, s.Healthy, s.Others)}
	}
	return Verdict{Action: api.MemberMove, Reason: fmt.Sprintf("%s, and it holds %d %s", loss, s.Holds, s.Unit)}
}

func refuse(format string, args ...any) Verdict {
	return Verdict{Action: api.MemberRefuse, Reason: fmt.Sprintf(format, args...)}
}
