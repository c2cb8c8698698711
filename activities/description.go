package activities

import (
	"context"
	"errors"

	"github.com/drydock-ops/drydock/api"
)

// Description is all that Drydock knows about one operation, apart from the order of its steps, which its workflow has.
// K is the operation's Kind, and the Workflow method of Request names the operation. Register checks a description.
type Description[K any, Request api.Request, Spec, Report any] struct {
	// Help says in one line what the operation does. It is required.
	Help string
	// Child marks an operation that only another operation starts.
	Child bool

	// Plan checks a request against the current configuration, and copies what the operation needs of that configuration.
	// It changes nothing. It is required.
	Plan func(kind K, ctx context.Context, request Request) (Plan[Spec, Report], error)

	// Review says what a request would destroy or stop, so that the target's windows and approval apply to it. It returns
	// the zero value for a request that does neither, such as a dry run. It reads only the ledger, and its errors are
	// retried. Exactly one of Review and DestroysNothing must be set.
	Review func(kind K, ctx context.Context, id string, request Request) (Review, error)
	// DestroysNothing declares that no request of this operation destroys data or stops a workload.
	DestroysNothing bool

	// Executor is the Job that the operation runs through the six steps. Exactly one of Executor and NoJob must be set.
	Executor Executor[K, Spec]
	// NoJob declares that the operation's activities or its child operations do all of the work.
	NoJob bool

	// CheckScheduled, if set, refuses a request that is valid, but not fit to run on a schedule.
	CheckScheduled func(kind K, request Request) error
}

// Plan is a Snapshot whose Spec and Report have the operation's own types.
type Plan[Spec, Report any] struct {
	Snapshot
	// Spec is what the operation's later activities need of the configuration. SpecOf reads it back.
	Spec Spec
	// Report is the result's report until an activity or the executor stores a fuller one.
	Report Report
}

// Executor describes the Job of an operation.
type Executor[K, Spec any] struct {
	// Commands are the hidden "drydock executor" commands that the Job may run. A user's own Job has none.
	Commands []string
	// WorkFollows is set if the workflow has more to do after the executor has ended, and before writers may return. A
	// full ledger then keeps admission closed, where it would otherwise reopen as soon as the executor has ended.
	WorkFollows bool
	// Bind returns the Target of one operation. It may use the operation, its Spec and the cluster, but not the worker's
	// configuration, which may have changed since the operation began.
	Bind func(kind K, op *Operation, spec Spec) (Target, error)
}

// Described is a Description of one of K's operations, whatever its other types are.
type Described[K any] interface {
	Callbacks() (Callbacks[K], error)
}

// Callbacks is a Description without the types of its request, its spec and its report.
type Callbacks[K any] struct {
	entry          Entry
	decode         func(data []byte) (api.Request, error)
	plan           func(ctx context.Context, kind K, request api.Request) (Snapshot, error)
	review         func(ctx context.Context, kind K, id string, request api.Request) (Review, error)
	bind           func(kind K, op *Operation) (Target, error)
	checkScheduled func(kind K, request api.Request) error
}

// Callbacks returns the description in the form that Register keeps, and an error if the description is incomplete.
func (d Description[K, Request, Spec, Report]) Callbacks() (Callbacks[K], error) {
	callbacks := Callbacks[K]{
		entry: d.entry(), decode: d.decode, plan: d.plan, review: d.review, bind: d.bind, checkScheduled: d.checkScheduled,
	}
	return callbacks, d.check()
}

func (d Description[K, Request, Spec, Report]) check() error {
	switch {
	case d.Help == "":
		return errors.New("it has no Help")
	case d.Plan == nil:
		return errors.New("it has no Plan")
	case (d.Review == nil) != d.DestroysNothing:
		return errors.New("it must say whether it destroys something; set exactly one of Review and DestroysNothing")
	case (d.Executor.Bind == nil) != d.NoJob:
		return errors.New("it must say whether it runs a Job; set exactly one of Executor and NoJob")
	}
	return nil
}

func (d Description[K, Request, Spec, Report]) entry() Entry {
	var zero Request
	return Entry{Workflow: zero.Workflow(), Help: d.Help, Child: d.Child, Commands: d.Executor.Commands, WorkFollows: d.Executor.WorkFollows}
}

func (Description[K, Request, Spec, Report]) decode(data []byte) (api.Request, error) {
	return api.Decode[Request](data)
}

func (d Description[K, Request, Spec, Report]) plan(ctx context.Context, kind K, request api.Request) (Snapshot, error) {
	typed, err := requestAs[Request](request)
	if err != nil {
		return Snapshot{}, err
	}
	planned, err := d.Plan(kind, ctx, typed)
	if err != nil {
		return Snapshot{}, err
	}
	return planned.encode()
}

func (d Description[K, Request, Spec, Report]) review(ctx context.Context, kind K, id string, request api.Request) (Review, error) {
	typed, err := requestAs[Request](request)
	if err != nil || d.DestroysNothing {
		return Review{}, err
	}
	return d.Review(kind, ctx, id, typed)
}

func (d Description[K, Request, Spec, Report]) bind(kind K, op *Operation) (Target, error) {
	if d.NoJob {
		return nil, api.Failed("this worker runs no Job for %s; upgrade it", op.Workflow)
	}
	spec, err := SpecOf[Spec](op)
	if err != nil {
		return nil, err
	}
	return d.Executor.Bind(kind, op, spec)
}

func (d Description[K, Request, Spec, Report]) checkScheduled(kind K, request api.Request) error {
	typed, err := requestAs[Request](request)
	if err != nil || d.CheckScheduled == nil {
		return err
	}
	return d.CheckScheduled(kind, typed)
}

func requestAs[Request api.Request](request api.Request) (Request, error) {
	typed, ok := request.(Request)
	if !ok {
		return typed, api.BadInput("%s takes a request of type %T, and got a %T", typed.Workflow(), typed, request)
	}
	return typed, nil
}
