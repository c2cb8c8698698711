package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// HalfDone names the objection that an executor may have left its work half done. It is the only one that a follow-up,
// an operation whose snapshot has After, can take over. The follow-up's target must raise it until its own executor succeeds.
const HalfDone = "half-done"

// Predecessor returns the operation that a follow-up names. It refuses unless that operation keeps admission closed, has
// proof that its executor has stopped, and has no objection but HalfDone.
func Predecessor(ctx context.Context, env Env, kind Kind, workflow, id string) (*Operation, error) {
	op, err := Load(ctx, env.Ledger, id)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return nil, api.BadInput(`there is no operation %s; "drydock list --running" shows those that need attention`, id)
	case err != nil:
		return nil, err
	case op.Workflow != workflow:
		return nil, api.BadInput("operation %s is a %s, and only a %s can be followed up", id, op.Workflow, workflow)
	case op.Phase == ledger.Active:
		return nil, api.Refused(`operation %s is still running; wait for it, or run "drydock cancel %s"`, id, api.ShellWord(id))
	}
	if err := checkWaiting(ctx, env.Cluster, op); err != nil {
		return nil, err
	}
	if op.PodUID != "" && op.Termination == nil {
		return nil, api.Refused(`there is no proof that the Job of operation %s has stopped, so no other may run; see "drydock status %s"`,
			id, api.ShellWord(id))
	}
	target, err := kind.Operations().Bind(op)
	if err != nil {
		return nil, err
	}
	err = (&job{Operation: op, cluster: env.Cluster, target: target}).mayReopen(ctx)
	switch asked := objectionsIn(err); {
	case asked == HalfDone:
		return op, nil
	case asked != "":
		return nil, api.Refused("operation %s has an objection that another Job cannot answer: %v", id, err)
	case err == nil:
		return nil, released{id: id}
	}
	return nil, err
}

// released is the refusal to follow up an operation that has no open question about half-done work.
type released struct {
	id string
	// answer is the decision that accepted its half-done work. It is nil if there was none to accept.
	answer *api.Resolution
}

func (r released) Error() string {
	if r.answer == nil {
		return fmt.Sprintf("operation %s has no half-done work to follow up; leave out --after", r.id)
	}
	return fmt.Sprintf("operation %s cannot be followed up, because %s has resolved it: %s", r.id, r.answer.By, r.answer.Reason)
}

func (r released) Unwrap() error { return api.Refused("%s", r.Error()) }

// checkWaiting returns released, unless the operation's question about its half-done work is still open.
func checkWaiting(ctx context.Context, cluster *kube.Cluster, op *Operation) error {
	if op.Source == nil || op.Phase != ledger.Revoked || answers(op.Resolution, HalfDone) {
		return released{op.ID, op.Resolution}
	}
	// "drydock recover --direct" records a person's decision only on the anchor.
	anchor, err := cluster.Anchor(ctx, op.Scope())
	if anchor != nil && (anchor.Reopened || answers(anchor.Resolution, HalfDone)) {
		return released{op.ID, anchor.Resolution}
	}
	return err
}

// takenOver is a name that a follow-up adds to its predecessor's resolution, to tell its own answer from a person's.
func (j *job) takenOver() string { return "taken-over-" + fingerprint(j.ID) }

// predecessor returns the operation from which a follow-up takes over, or released if someone else has answered it.
func (a *Activities) predecessor(ctx context.Context, j *job) (*Operation, error) {
	earlier, err := Load(ctx, a.Ledger, j.Plan.After)
	if err != nil || answers(earlier.Resolution, j.takenOver()) {
		return earlier, err
	}
	return earlier, checkWaiting(ctx, a.Cluster, earlier)
}

// inherit completes a follow-up's source with what could be read only while the workloads ran.
func (a *Activities) inherit(ctx context.Context, j *job, live *source) error {
	earlier, err := a.predecessor(ctx, j)
	if err != nil {
		return err
	}
	recorded, err := (&job{Operation: earlier}).recordedSource()
	live.SELinuxLevel = cmp.Or(recorded.SELinuxLevel, live.SELinuxLevel)
	if recorded.Owners != nil {
		live.Owners = recorded.Owners
	}
	return err
}

// takeOver closes admission for a follow-up, and only then ends its predecessor, by resolving it. The predecessor's restore
// step removes its own objects and starts nothing, because the workloads carry the follow-up's higher epoch by then.
func (a *Activities) takeOver(ctx context.Context, j *job) error {
	earlier, err := a.predecessor(ctx, j)
	if err != nil {
		return err
	}
	answer := api.Resolution{
		By: "operation " + j.ID, Reason: "it took over the stopped workloads, to run the next Job", Objections: HalfDone + "," + j.takenOver(),
	}
	if !answers(earlier.Resolution, j.takenOver()) {
		if err := j.target.Close(ctx); err != nil {
			return err
		}
		// If a person has answered in the meantime, the workloads may have run, and that decision stands.
		if earlier, err = a.predecessor(ctx, j); err != nil {
			return err
		}
		if err := a.resolve(ctx, earlier, answer); err != nil {
			return err
		}
	}
	switch earlier.Phase {
	case ledger.Finished:
		return nil
	case ledger.Revoked, ledger.Restoring:
		err = a.restore(ctx, earlier)
	}
	if Final(err) {
		return api.Refused("operation %s, which came before, could not be ended: %v", earlier.ID, err)
	}
	if err == nil && a.Temporal != nil {
		// Without the signal, the predecessor's workflow takes up to a minute to notice.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_ = a.Temporal.SignalWorkflow(ctx, earlier.ID, "", api.SignalResolve, answer)
	}
	return err
}

// completeTakeOver is for a follow-up that is ended during its drain step. A part of the workloads may carry its epoch, so
// it cannot step back. It takes over all the same, which leaves a person one question to answer instead of two.
func (a *Activities) completeTakeOver(ctx context.Context, j *job) error {
	if j.Plan.After == "" || j.JobUID != "" || j.Resolution != nil {
		return nil
	}
	anchor, err := a.createAnchor(ctx, j)
	if err == nil && anchor.Epoch == j.Epoch && anchor.Resolution == nil {
		defer a.undoIfLate(ctx, j.ID)
		err = a.takeOver(ctx, j)
	}
	overtaken, ok := errors.AsType[released](err)
	if ok && overtaken.answer != nil {
		// The follow-up has not touched the data, so what a person has decided about it holds here too.
		return a.resolve(ctx, j.Operation, *overtaken.answer)
	}
	if Final(err) {
		zerolog.Ctx(ctx).Warn().Err(err).Str("after", j.Plan.After).Msg("could not take over, so both operations keep admission closed")
		return nil
	}
	return err
}

// giveBack returns its locks to a predecessor that a follow-up has not ended.
func (a *Activities) giveBack(ctx context.Context, op *Operation) error {
	if op.Plan.After == "" {
		return nil
	}
	earlier, err := Load(ctx, a.Ledger, op.Plan.After)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return a.Ledger.GiveBack(ctx, op.ID, earlier.ID, earlier.Plan.Locks)
}
