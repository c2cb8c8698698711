package api

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// WorkflowJobRun is the name of the workflow that stops a job target's workloads, runs its Job once, and starts them
// again.
const WorkflowJobRun = "JobRun"

// These limit the number of a Job's parameters, and the size of each value.
const (
	MaxJobParameters     = 64
	MaxJobParameterBytes = 4096
)

// JobRunRequest asks to run a target's Job. Its report is a JobRunReport.
type JobRunRequest struct {
	// Target is the name of the target in the worker's configuration.
	Target string `json:"target"`
	// DryRun stops nothing. It makes every check that is possible while the workloads run, and reports what a run would
	// do.
	DryRun bool `json:"dryRun,omitempty"`
	// Parameters gives values to the parameters that the target declares. They are stored in Temporal's history, so
	// they must not be secrets.
	Parameters map[string]string `json:"parameters,omitempty"`
	// After is the ID of an operation that keeps the workloads stopped, because its Job may have left its work half done.
	// This operation takes them over without starting them, and only the success of its Job, or a person, starts them.
	// The target must list all of that operation's workloads and PVCs. A schedule cannot set it.
	After string `json:"after,omitempty"`
}

func (JobRunRequest) Workflow() string { return WorkflowJobRun }

func (r JobRunRequest) TargetName() string { return r.Target }

func (r JobRunRequest) Validate() error {
	if len(r.Parameters) > MaxJobParameters {
		return BadInput("the request has %d parameters, and the limit is %d", len(r.Parameters), MaxJobParameters)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Parameters)) {
		if err := ValidateJobParameter(name, r.Parameters[name]); err != nil {
			return err
		}
	}
	if r.After != "" {
		if err := ValidateID(r.After); err != nil {
			return BadInput("after: %v", err)
		}
	}
	return ValidateTarget(r.Target)
}

var jobParameterName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,62}$`)

// ValidateJobParameter checks that a name and a value can be an environment variable.
func ValidateJobParameter(name, value string) error {
	switch {
	case !jobParameterName.MatchString(name):
		return BadInput("%.80q is not a parameter's name: use up to 63 letters, digits and '_', with no digit first", name)
	case len(value) > MaxJobParameterBytes:
		return BadInput("parameter %s has %d bytes, and the limit is %d", name, len(value), MaxJobParameterBytes)
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return BadInput("parameter %s must be UTF-8 text with no NUL in it", name)
	}
	return nil
}

// JobRunReport says which workloads were stopped and what ran. In a dry run, it says what a real run would do.
type JobRunReport struct {
	// DryRun is true if the operation only showed what it would do.
	DryRun bool `json:"dryRun"`
	// Namespace is where the workloads, the PVCs and the Job are.
	Namespace string `json:"namespace"`
	// After is the ID of the operation from which the stopped workloads are taken over.
	After string `json:"after,omitempty"`
	// Workloads lists what is stopped while the Job runs.
	Workloads []JobWorkload `json:"workloads"`
	// Claims names the PVCs that no other pod may write meanwhile.
	Claims []string `json:"claims"`
	// Images lists the images of the Job's containers.
	Images []string `json:"images"`
	// Parameters are the Job's values, with the target's defaults filled in.
	Parameters map[string]string `json:"parameters"`
	// FailureIsSafe is true if the workloads start again even when the Job fails.
	FailureIsSafe bool `json:"failureIsSafe"`
	// Output is the termination message of a Job that ran to its end.
	Output string `json:"output,omitempty"`
	// Warnings are problems that did not stop the operation.
	Warnings []Warning `json:"warnings"`
}

// JobWorkload is the state of a workload before the operation, which is also the state that is restored afterwards.
type JobWorkload struct {
	// Kind is Deployment, StatefulSet or CronJob.
	Kind string `json:"kind"`
	// Name is the workload's name.
	Name string `json:"name"`
	// Replicas is the replica count of a Deployment or a StatefulSet.
	Replicas *int32 `json:"replicas,omitempty"`
	// Suspended says whether a CronJob was suspended.
	Suspended *bool `json:"suspended,omitempty"`
}
