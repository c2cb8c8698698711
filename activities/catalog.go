package activities

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// Entry is what the catalog tells about an operation without knowing its types. Its fields come from the Description.
type Entry struct {
	// Workflow is the operation's name, and Kind is the kind of target that it acts on.
	Workflow, Kind string
	Help           string
	Child          bool
	Commands       []string
	WorkFollows    bool
}

var catalog []Entry

// Catalog returns the operations of every kind that the program imports.
func Catalog() []Entry { return slices.Clone(catalog) }

// Lookup returns the catalog's entry for a workflow, or the zero value if that workflow is not an operation.
func Lookup(workflow string) Entry {
	for _, entry := range catalog {
		if entry.Workflow == workflow {
			return entry
		}
	}
	return Entry{}
}

// Help returns the one-line description of an operation.
func Help(workflow string) string { return Lookup(workflow).Help }

// Registered holds the checked descriptions of one kind's operations.
type Registered[K any] struct {
	name         string
	descriptions []Callbacks[K]
}

// Register adds a kind's operations to the catalog. Call it to initialize a package's variable: it panics if a description
// is incomplete, so that no program with such an operation starts.
func Register[K any](kind string, descriptions ...Described[K]) Registered[K] {
	registered := Registered[K]{name: kind}
	for _, description := range descriptions {
		callbacks, err := description.Callbacks()
		entry := callbacks.entry
		entry.Kind = kind
		if err != nil {
			panic(fmt.Sprintf("operation %s cannot be registered: %v", entry.Workflow, err))
		}
		if Lookup(entry.Workflow).Workflow != "" {
			panic(fmt.Sprintf("operation %s is registered twice", entry.Workflow))
		}
		catalog = append(catalog, entry)
		registered.descriptions = append(registered.descriptions, callbacks)
	}
	return registered
}

// On returns the operations on the targets that one Kind holds.
func (r Registered[K]) On(kind K) Operations { return operationsOn[K]{Registered: r, kind: kind} }

func (r Registered[K]) find(workflow string) (Callbacks[K], error) {
	var known []string
	for _, description := range r.descriptions {
		name := description.entry.Workflow
		if name == workflow {
			return description, nil
		}
		known = append(known, name)
	}
	return Callbacks[K]{}, api.BadInput("%s is not a workflow of a %s target; use one of %s", workflow, r.name, strings.Join(known, ", "))
}

// Operations passes each call to the Description of the operation that it is about. That type documents the methods.
type Operations interface {
	// Decode reads and validates the request of a workflow.
	Decode(workflow string, data []byte) (api.Request, error)
	Plan(ctx context.Context, request api.Request) (Snapshot, error)
	Review(ctx context.Context, id string, request api.Request) (Review, error)
	Bind(op *Operation) (Target, error)
	CheckScheduled(request api.Request) error
}

type operationsOn[K any] struct {
	Registered[K]
	kind K
}

func (o operationsOn[K]) Decode(workflow string, data []byte) (api.Request, error) {
	description, err := o.find(workflow)
	if err != nil {
		return nil, err
	}
	return description.decode(data)
}

func (o operationsOn[K]) Plan(ctx context.Context, request api.Request) (Snapshot, error) {
	description, err := o.find(request.Workflow())
	if err != nil {
		return Snapshot{}, err
	}
	return description.plan(ctx, o.kind, request)
}

func (o operationsOn[K]) Review(ctx context.Context, id string, request api.Request) (Review, error) {
	description, err := o.find(request.Workflow())
	if err != nil {
		return Review{}, err
	}
	return description.review(ctx, o.kind, id, request)
}

func (o operationsOn[K]) Bind(op *Operation) (Target, error) {
	description, err := o.find(op.Workflow)
	if err != nil {
		return nil, api.Failed("this worker cannot run a Job for %s; upgrade it", op.Workflow)
	}
	return description.bind(o.kind, op)
}

func (o operationsOn[K]) CheckScheduled(request api.Request) error {
	description, err := o.find(request.Workflow())
	if err != nil {
		return err
	}
	return description.checkScheduled(o.kind, request)
}
