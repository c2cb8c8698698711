// Package catalog describes each operation once, with its own types, and adapts those types to the JSON that
// workflows and the ledger carry. A kind of target lists its operations like this:
//
//	var operations = catalog.NewKind("registry",
//		catalog.Describe("Find tags that cannot be pulled", (*Kind).planCheck),
//	)
//
// The signature of planCheck gives the request, whose Workflow method names the operation, and the report.
// Requests and schedules are validated from this list, and the CLI takes its help from it.
package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

// Plan is an activities.Snapshot whose Spec and Report have the operation's own types.
type Plan[Spec, Report any] struct {
	activities.Snapshot
	// Spec is what the operation's later activities need of the configuration. SpecOf reads it back.
	Spec Spec
	// Report is the result's report until an activity or the executor stores a fuller one.
	Report Report
}

// Entry is what the catalog tells about an operation without knowing its types.
type Entry struct {
	// Workflow is the operation's name, and Kind is the kind of target that it acts on.
	Workflow, Kind string
	// Help says in one line what the operation does.
	Help string
}

// Operation is one operation on the targets that a Planner holds.
type Operation[Planner any] struct {
	Entry
	decode func([]byte) (api.Request, error)
	plan   func(Planner, context.Context, api.Request) (activities.Snapshot, error)
}

// Describe makes an operation from its plan function, which checks a request and changes nothing.
func Describe[Planner any, Request api.Request, Spec, Report any](
	help string, plan func(Planner, context.Context, Request) (Plan[Spec, Report], error),
) Operation[Planner] {
	var zero Request
	return Operation[Planner]{
		Entry:  Entry{Workflow: zero.Workflow(), Help: help},
		decode: func(data []byte) (api.Request, error) { return api.Decode[Request](data) },
		plan: func(planner Planner, ctx context.Context, request api.Request) (activities.Snapshot, error) {
			typed, ok := request.(Request)
			if !ok {
				return activities.Snapshot{}, api.BadInput("%s takes a request of type %T, and got a %T", zero.Workflow(), zero, request)
			}
			planned, err := plan(planner, ctx, typed)
			if err != nil {
				return activities.Snapshot{}, err
			}
			return activities.With(planned.Snapshot, planned.Spec, planned.Report)
		},
	}
}

// Kind is the operations of one kind of target. Its methods implement Decode and Plan of activities.Kind.
type Kind[Planner any] struct {
	name       string
	operations []Operation[Planner]
}

var entries []Entry

// NewKind adds a kind's operations to the catalog. Call it once, to initialize a package's variable.
func NewKind[Planner any](name string, operations ...Operation[Planner]) Kind[Planner] {
	for _, operation := range operations {
		operation.Kind = name
		entries = append(entries, operation.Entry)
	}
	return Kind[Planner]{name: name, operations: operations}
}

// All returns the operations of every kind that the program imports.
func All() []Entry { return slices.Clone(entries) }

// Help returns the one-line description of an operation, or "" if the catalog does not have it.
func Help(workflow string) string {
	for _, entry := range entries {
		if entry.Workflow == workflow {
			return entry.Help
		}
	}
	return ""
}

// Decode reads and validates the request of one of the kind's operations.
func (k Kind[Planner]) Decode(workflow string, data []byte) (api.Request, error) {
	operation, err := k.find(workflow)
	if err != nil {
		return nil, err
	}
	return operation.decode(data)
}

// Plan passes a request to its operation's plan function.
func (k Kind[Planner]) Plan(ctx context.Context, planner Planner, request api.Request) (activities.Snapshot, error) {
	operation, err := k.find(request.Workflow())
	if err != nil {
		return activities.Snapshot{}, err
	}
	return operation.plan(planner, ctx, request)
}

func (k Kind[Planner]) find(workflow string) (Operation[Planner], error) {
	var known []string
	for _, operation := range k.operations {
		if operation.Workflow == workflow {
			return operation, nil
		}
		known = append(known, operation.Workflow)
	}
	return Operation[Planner]{}, api.BadInput("%s is not a workflow of a %s target; use one of %s", workflow, k.name, strings.Join(known, ", "))
}

// Target returns the configuration of one of a kind's targets, or the error that lists the configured ones.
func Target[Config any](kind, name string, targets map[string]Config) (Config, error) {
	config, ok := targets[name]
	if !ok {
		return config, activities.UnknownTarget(kind, name, targets)
	}
	return config, nil
}
