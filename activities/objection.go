package activities

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"go.temporal.io/sdk/temporal"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// Objection is a reason to keep admission closed after an operation. A person can overrule it with "drydock resolve".
type Objection struct {
	// Name identifies the objection in a resolution. It must change whenever the situation changes so much that the
	// person should be asked again.
	Name   string
	Reason string
	// Instead, if set, says what a person can do other than overrule the objection. It is shown if there is no other.
	Instead string
}

// Objector is a Target that can have its own reasons not to reopen admission, such as work that may be half done.
type Objector interface {
	// Objections changes nothing. Like Reopen, it must not need the ledger or the request.
	Objections(ctx context.Context) ([]Objection, error)
}

// NewObjection derives an objection's name from its reason, so that a person is asked again if the reason changes.
func NewObjection(subject, reason string) Objection {
	return Objection{Name: subject + "-" + fingerprint(reason), Reason: reason}
}

func fingerprint(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4])
}

// noProof names the objection that the executor may still be running.
const noProof = "no-proof"

// question is the error of an operation whose objections a person has not answered yet.
type question []Objection

func (q question) Error() string {
	if len(q) == 1 {
		return q[0].Reason
	}
	numbered := make([]string, len(q))
	for i, objection := range q {
		numbered[i] = fmt.Sprintf("(%d) %s", i+1, objection.Reason)
	}
	return strings.Join(numbered, "; ")
}

func (q question) Unwrap() error { return api.NeedsAttention("%s", q.Error()) }

// objectionsIn returns the names of the objections in err, or "" if it is not a question.
func objectionsIn(err error) string {
	q, _ := errors.AsType[question](err)
	names := make([]string, len(q))
	for i, objection := range q {
		names[i] = objection.Name
	}
	return strings.Join(names, ",")
}

// answers reports whether a person's resolution overrules the objection of this name.
func answers(resolution *api.Resolution, name string) bool {
	return resolution != nil && slices.Contains(strings.Split(resolution.Objections, ","), name)
}

// together merges two resolutions. The result has the author and reason of the later one, and overrules the objections
// of both.
func together(earlier *api.Resolution, later api.Resolution) api.Resolution {
	names := strings.Split(later.Objections, ",")
	if earlier != nil {
		names = append(names, strings.Split(earlier.Objections, ",")...)
	}
	slices.Sort(names)
	later.Objections = strings.Trim(strings.Join(slices.Compact(names), ","), ",")
	return later
}

// mayReopen returns nil if admission may reopen, and otherwise a question with every objection that has not been
// overruled. All objections are gathered first, so that a person sees the whole picture before deciding.
func (j *job) mayReopen(ctx context.Context, found ...Objection) error {
	if j.Plan.ReadOnly {
		return nil
	}
	storage, err := j.storageObjections(ctx)
	if err != nil {
		return err
	}
	found = append(found, storage...)
	if objector, ok := j.target.(Objector); ok {
		own, err := objector.Objections(ctx)
		if err != nil {
			return err
		}
		found = append(found, own...)
	}
	found = slices.DeleteFunc(found, func(o Objection) bool {
		return answers(j.Resolution, o.Name) || answers(j.Resolution, fingerprint(o.Reason))
	})
	if len(found) == 0 {
		return nil
	}
	return question(found)
}

// storageObjections objects if an executor, or a predecessor's, may have written to storage that is no longer the target's.
func (j *job) storageObjections(ctx context.Context) ([]Objection, error) {
	if !j.mayHaveRun() && j.Plan.After == "" {
		return nil, nil
	}
	recorded, err := j.recordedSource()
	if err != nil {
		return nil, err
	}
	live, err := j.target.Storage(ctx)
	if Final(err) {
		return []Objection{NewObjection("storage", "the storage cannot be identified any more: "+err.Error())}, nil
	}
	change := kube.Changed(recorded.Storage, live)
	if err == nil && change != "" {
		return []Objection{NewObjection("storage", "the storage changed after the grant: "+change)}, nil
	}
	return nil, err
}

// resolve adds a person's decision to those that the ledger already has for the operation.
func (a *Activities) resolve(ctx context.Context, op *Operation, resolution api.Resolution) error {
	if resolution.Objections == "" && op.Attention != nil && op.Attention.Objections == "" {
		// The question was asked by an earlier release, which showed a single objection and gave it no name.
		resolution.Objections = fingerprint(op.Attention.Reason)
	}
	row, err := a.Ledger.Resolve(ctx, op.ID, together(op.Resolution, resolution))
	if err != nil {
		return err
	}
	op.Operation = row
	zerolog.Ctx(ctx).Info().Str("by", resolution.By).Str("reason", resolution.Reason).Str("objections", resolution.Objections).
		Msg("operation resolved")
	return nil
}

// needsAttention records a question for a person and queues its event. The recorded question stays the same until it is
// answered, even if the workflow is reset, because someone may be acting on it. The returned error has that question in
// its details, and the latest finding as its message.
func (a *Activities) needsAttention(ctx context.Context, op *Operation, why error) error {
	command := fmt.Sprintf(`drydock resolve %s --reason "..."`, api.ShellWord(op.ID))
	attention := api.Attention{Reason: why.Error(), Objections: objectionsIn(why)}
	if attention.Objections != "" {
		command += " --objections " + attention.Objections
	}
	attention.Remedy = "admission stays closed until that changes, or until you have made sure that reopening is safe and run: " + command
	if q, _ := errors.AsType[question](why); len(q) == 1 && q[0].Instead != "" {
		attention.Remedy += "; or " + q[0].Instead
	}
	if op.Attention == nil {
		if err := a.ask(ctx, op, attention); err != nil {
			return err
		}
	}
	zerolog.Ctx(ctx).Warn().Str("reason", attention.Reason).Msg("operation needs attention")
	return temporal.NewApplicationError(attention.Reason, string(api.CauseNeedsAttention), *cmp.Or(op.Attention, &attention))
}

func (a *Activities) ask(ctx context.Context, op *Operation, attention api.Attention) error {
	if attention.Objections != "" {
		// The question is copied to the anchor for "drydock recover --direct". If this write fails, that command asks
		// the question again.
		_, _ = a.Cluster.UpdateAnchor(ctx, op.Scope(), func(anchor *kube.Anchor) { anchor.Asked = attention.Objections })
	}
	status := op.Result().Status
	status.Step, status.Attention = api.StepNeedsAttention, &attention
	return a.Ledger.SetAttention(ctx, op.ID, attention, event(status, attentionOccasion(status)))
}
