package api

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"
	"time"
)

// Schedule runs an operation at the times of a cron expression. Its runs never overlap.
type Schedule struct {
	// Name has up to 63 letters, digits, ".", "_" and "-".
	Name string `json:"name"`
	// Cron is a cron expression with five fields, or a shorthand such as @daily.
	Cron string `json:"cron"`
	// TimeZone is the IANA time zone of the cron expression. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// CatchUp is how late a run may still start after an outage. The default is 10m.
	CatchUp Duration `json:"catchUp,omitempty"`
	// Workflow is the operation to run, such as RegistryGC.
	Workflow string `json:"workflow"`
	// Request is the operation's request, with its target.
	Request json.RawMessage `json:"request,omitempty"`
}

// Validate returns a BadInput error if the schedule is invalid. It only counts the fields of the cron expression;
// Temporal checks their values.
func (s Schedule) Validate() error {
	if !targetName.MatchString(s.Name) {
		return BadInput("%.80q is not a schedule's name: use up to 63 letters, digits, '.', '_' and '-'", s.Name)
	}
	if len(strings.Fields(s.Cron)) != 5 && !strings.HasPrefix(s.Cron, "@") {
		return BadInput(`schedule %s: %q is not a cron expression; write five fields, such as "0 3 * * *"`, s.Name, s.Cron)
	}
	_, err := time.LoadLocation(s.TimeZone)
	if err != nil || s.TimeZone == "Local" {
		return BadInput("schedule %s: %q is not a time zone; write it like Europe/Berlin", s.Name, s.TimeZone)
	}
	if s.CatchUpWindow() < 10*time.Second {
		return BadInput("schedule %s: the catch-up window must be at least 10s", s.Name)
	}
	if s.Workflow == "" {
		return BadInput("schedule %s names no workflow; set one, such as RegistryGC", s.Name)
	}
	if s.restoresInPlace() {
		return BadInput(`schedule %s would replace the live database without confirmation; `+
			`add "drill": true or "into" to its request`, s.Name)
	}
	if s.overrides() {
		return BadInput(`schedule %s: "override" is one person's decision about one run, so a schedule cannot have it; `+
			`remove it, or change the target's windows and limits`, s.Name)
	}
	if s.saysYes() {
		return BadInput(`schedule %s: "yes" stands for a person who agrees to one run; `+
			`in a schedule, use untaggedAfter and judgeByPushes instead`, s.Name)
	}
	return nil
}

func (s Schedule) overrides() bool {
	var r struct {
		Override json.RawMessage `json:"override"`
	}
	_ = json.Unmarshal(s.Request, &r) // The worker reports a malformed request.
	return r.Override != nil
}

func (s Schedule) saysYes() bool {
	var r RegistryGCRequest
	_ = json.Unmarshal(s.Request, &r) // The worker reports a malformed request.
	return s.Workflow == WorkflowRegistryGC && r.Yes && !r.DryRun
}

func (s Schedule) restoresInPlace() bool {
	if s.Workflow != WorkflowPostgresRestore {
		return false
	}
	var r PostgresRestoreRequest
	_ = json.Unmarshal(s.Request, &r) // A malformed request counts as a restore in place, so it is rejected.
	return !r.Drill && !r.DryRun && r.Into == ""
}

// CatchUpWindow returns CatchUp, or the default if it is not set.
func (s Schedule) CatchUpWindow() time.Duration { return cmp.Or(s.CatchUp.Std(), 10*time.Minute) }

// ScheduleStatus describes a schedule that exists in Temporal.
type ScheduleStatus struct {
	// Name is the schedule's name.
	Name string `json:"name"`
	// Workflow is the operation that the schedule runs.
	Workflow string `json:"workflow"`
	// Target is the name of that operation's target.
	Target string `json:"target"`
	// Cron is the schedule's cron expression.
	Cron string `json:"cron"`
	// TimeZone is the time zone of the cron expression.
	TimeZone string `json:"timeZone"`
	// Paused is true while the schedule starts no operations.
	Paused bool `json:"paused"`
	// Configured is true for a schedule from the worker's configuration. Such a schedule can be paused and resumed, but
	// is otherwise changed only by editing the configuration.
	Configured bool `json:"configured"`
	// NextRun is when the next run is due.
	NextRun time.Time `json:"nextRun,omitzero"`
	// LastID is the ID of the latest run's operation.
	LastID string `json:"lastId,omitempty"`
	// Last is the status of that operation, without its options and proposal. If it could not be read, Waiting says why.
	Last *Status `json:"last,omitempty"`
}

// ScheduleDescription is all that is known about one schedule.
type ScheduleDescription struct {
	ScheduleStatus
	// Request is the request of each run, with its target.
	Request json.RawMessage `json:"request"`
	// CatchUp is how late a run may still start after an outage.
	CatchUp Duration `json:"catchUp"`
	// Note says who last paused or resumed the schedule.
	Note string `json:"note,omitempty"`
	// NextRuns are the times of the next runs. A paused schedule has none.
	NextRuns []time.Time `json:"nextRuns"`
	// Runs are the latest runs that Temporal remembers, newest first, each in the form of Last.
	Runs []Status `json:"runs"`
	// Overlapped counts the runs that did not start because the previous one was still going.
	Overlapped int `json:"overlapped"`
	// Missed counts the runs that did not start because Temporal was down for longer than CatchUp.
	Missed int `json:"missed"`
}

// Requester returns the name that is recorded as the requester of the schedule's operations.
func (s Schedule) Requester() string { return "schedule " + s.Name }

// WithTarget builds a request by adding the target to options, which must be a JSON object or empty.
func WithTarget(options json.RawMessage, target string) (json.RawMessage, error) {
	var given object
	if len(options) > 0 && (json.Unmarshal(options, &given) != nil || given["target"] != nil) {
		return nil, BadInput(`the request must be an object of options without the target, such as {"minAge": "2h"}`)
	}
	name, err := json.Marshal(target)
	if err != nil {
		return nil, err
	}
	whole := object{"target": name}
	maps.Copy(whole, given)
	return json.Marshal(whole)
}
