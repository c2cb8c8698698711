package cli

import (
	"fmt"

	"github.com/drydock-ops/drydock/activities"
)

// checkCatalog fails if an operation is described, but this program lacks its executor's command or cannot show its report.
func checkCatalog(operations []activities.Entry) error {
	registered := map[string]bool{}
	for _, command := range executorCommand().Commands() {
		registered[command.Name()] = true
	}
	for _, operation := range operations {
		for _, command := range operation.Commands {
			if !registered[command] {
				return fmt.Errorf("operation %s has no executor %s; add it with registerExecutor", operation.Workflow, command)
			}
		}
		if reports[operation.Workflow] == nil && !operation.Child {
			return fmt.Errorf("operation %s has no text for its report; add it with registerReport", operation.Workflow)
		}
	}
	return nil
}
