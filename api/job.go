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
	Target string `json:"target"`
	// DryRun stops nothing. It makes every check that is possible while the workloads run, and reports what a run would
	// do.
	DryRun bool `json:"dryRun,omitempty"`
	// Parameters gives values to the parameters that the target declares. They are stored in Temporal's history, so
	// they must not be secrets.
	Parameters map[string]string `json:"parameters,omitempty"`
}

// Workflow implements Request.
func (JobRunRequest) Workflow() string { return WorkflowJobRun }

// TargetName implements Request.
func (r JobRunRequest) TargetName() string { return r.Target }

// Validate implements Request.
func (r JobRunRequest) Validate() error {
	if len(r.Parameters) > MaxJobParameters {
		return BadInput("the request has %d parameters, and the limit is %d", len(r.Parameters), MaxJobParameters)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Parameters)) {
		if err := ValidateJobParameter(name, r.Parameters[name]); err != nil {
			return err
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
	DryRun    bool          `json:"dryRun"`
	Namespace string        `json:"namespace"`
	Workloads []JobWorkload `json:"workloads"`
	Claims    []string      `json:"claims"`
	Images    []string      `json:"images"`
	// Parameters are the Job's values, with the target's defaults filled in.
	Parameters    map[string]string `json:"parameters"`
	FailureIsSafe bool              `json:"failureIsSafe"`
	// Output is the termination message of a Job that ran to its end.
	Output   string    `json:"output,omitempty"`
	Warnings []Warning `json:"warnings"`
}

// JobWorkload is the state of a workload before the operation, which is also the state that is restored afterwards.
type JobWorkload struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Replicas is set for a Deployment or StatefulSet, and Suspended for a CronJob.
	Replicas  *int32 `json:"replicas,omitempty"`
	Suspended *bool  `json:"suspended,omitempty"`
}
