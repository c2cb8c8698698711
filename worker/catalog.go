package worker

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/activities"
)

// checkCatalog fails if an operation is described, but the worker could not run it.
func checkCatalog(operations []activities.Entry) error {
	var registered workflowNames
	RegisterWorkflows(&registered)
	wired := Kinds(activities.Env{})
	for _, operation := range operations {
		if !slices.Contains(registered, operation.Workflow) {
			return fmt.Errorf("operation %s has no workflow; add its function to its kind's list in package workflows", operation.Workflow)
		}
		if wired[operation.Kind] == nil {
			return fmt.Errorf("operation %s is of kind %q; add that kind to the table in worker/kinds.go", operation.Workflow, operation.Kind)
		}
	}
	return nil
}

// workflowNames collects the names under which Temporal registers workflow functions.
type workflowNames []string

func (n *workflowNames) RegisterWorkflow(workflow any) {
	name := runtime.FuncForPC(reflect.ValueOf(workflow).Pointer()).Name()
	*n = append(*n, name[strings.LastIndex(name, ".")+1:])
}
