package member

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/progress"
	"github.com/drydock-ops/drydock/kube"
)

// proofPatience is how long to wait for the other members to say whether a member that has stopped was empty. A member
// that etcd has removed stops at once, sometimes while the others are electing a leader and cannot answer.
const proofPatience = 20 * time.Second

// MoveInput tells MemberMove which operation to work on, and for how long before it returns to the workflow.
type MoveInput struct {
	ID    string        `json:"id"`
	Slice time.Duration `json:"slice"`
}

// Moved is the state of the move when MemberMove returned.
type Moved struct {
	api.Activity
	// Over is set once the member is empty, or once it must be released without being emptied.
	Over bool `json:"over,omitempty"`
	// Replace is set if MemberReplace is to follow the retirement.
	Replace bool `json:"replace,omitempty"`
}

// MemberMove starts emptying the member, unless that has begun, and follows the move for in.Slice. The workflow repeats
// it until the move is over. The polling within a slice is in the activity, so that it adds nothing to the history.
func (s *Activities) MemberMove(ctx context.Context, in MoveInput) (Moved, error) {
	r, err := load(ctx, s.Env, in.ID)
	if err != nil {
		return Moved{}, err
	}
	m := &mover{retirement: r, seen: Moved{Replace: r.Replace}}
	for began := time.Now(); ; kube.Sleep(ctx, min(100*time.Millisecond+time.Since(began)/10, 5*time.Second)) {
		m.seen.Waiting = ""
		err := m.advance(ctx)
		// A permission that is missing for a moment is no reason to abandon a move that is under way.
		if (activities.Final(err) && !apierrors.IsForbidden(err)) || ctx.Err() != nil {
			return Moved{}, cmp.Or(ctx.Err(), err)
		}
		if err != nil {
			m.seen.Waiting = err.Error()
		}
		activities.Report(ctx, func(a *api.Activity) { *a = m.seen.Activity })
		if m.seen.Over || time.Since(began) > in.Slice {
			return m.seen, nil
		}
	}
}

type mover struct {
	*retirement
	seen      Moved
	downSince time.Time
	meter     progress.Meter
}

// advance checks the move once, and starts or concludes it if that is due. An error that is not final becomes the
// reason for waiting that the status shows.
func (m *mover) advance(ctx context.Context) error {
	a, err := m.prove(ctx)
	if err != nil {
		return err
	}
	standing := a.conditions.Standing
	if a.doubt == nil && a.Down == "" && standing.Holds > 0 {
		moved := api.Progress{Phase: "moving " + standing.Unit, Done: max(standing.Holds-a.progress.Left, 0), Total: standing.Holds}
		m.seen.Progress = new(m.meter.Measure(moved, time.Now()))
	}
	switch {
	case !a.Begun:
		return api.Failed("another operation has taken over the retirement of %s", m)
	case a.Emptied:
		err := m.record(ctx, func(report *api.MemberReport, conditions *Conditions) {
			report.CleanedOut, conditions.CleanedOut = true, time.Now().UTC()
		})
		m.seen.Over = err == nil
		return err
	case a.verdict().Action != "":
		return m.giveUp(a)
	case a.doubt != nil:
		return a.doubt
	case a.progress.Failure != "":
		return api.Failed("%s was not emptied, and Drydock did not delete its PVC: %s", m, a.progress.Failure)
	case a.progress.Moving:
		m.seen.Waiting = a.progress.Waiting
		return nil
	}
	return m.start(ctx, a)
}

// giveUp ends the move of a member that has stopped, or whose whole workload is being deleted.
func (m *mover) giveUp(a *assessment) error {
	if m.downSince.IsZero() {
		m.downSince = time.Now()
	}
	if a.doubt != nil && time.Since(m.downSince) < proofPatience {
		return a.doubt
	}
	m.seen.Over = true
	return nil
}

// start judges the member again before it starts the move, because the database may have lost another member since the
// verdict.
func (m *mover) start(ctx context.Context, a *assessment) error {
	if err := m.inspect(ctx, a); err != nil {
		return err
	}
	who := a.conditions.Standing.Identity
	v := a.verdict()
	switch {
	case v.Action == api.MemberRelease:
		return m.giveUp(a)
	case !v.Action.Empties():
		return kube.Waiting("%s", v.Reason)
	case a.Standing.Identity != who:
		return api.Failed("%s was member %s of its database when it was judged, but is now member %s, so it was not emptied",
			m, who.ID, a.Standing.ID)
	}
	backend, err := m.site().backend(ctx, a.pod)
	if err != nil {
		return err
	}
	if err := m.checkActive(ctx); err != nil {
		return err
	}
	move, err := backend.Start(ctx, who)
	if err != nil {
		return err
	}
	return m.record(ctx, func(_ *api.MemberReport, conditions *Conditions) {
		conditions.Move, conditions.Standing.Seat = move, a.Standing.Seat.After(conditions.Standing.Seat)
	})
}
