package api

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"
	"time"
)

// Schedule starts an operation again and again. Runs never overlap.
type Schedule struct {
	Name string `json:"name"`
	// Cron is five fields, or a word such as @daily.
	Cron string `json:"cron"`
	// TimeZone is an IANA name. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// CatchUp is how late a run may still start after an outage. The default is 10m.
	CatchUp  Duration        `json:"catchUp,omitempty"`
	Workflow string          `json:"workflow"`
	Request  json.RawMessage `json:"request,omitempty"`
}

// Validate returns BadInput for a schedule that is wrong in itself. Temporal judges the cron's fields.
func (s Schedule) Validate() error {
	if !targetName.MatchString(s.Name) {
		return BadInput("%.80q is not a schedule's name: use up to 63 letters, digits, '.', '_' and '-'", s.Name)
	}
	if len(strings.Fields(s.Cron)) != 5 && !strings.HasPrefix(s.Cron, "@") {
		return BadInput(`schedule %s: %q is not a cron expression; write five fields, such as "0 3 * * *"`, s.Name, s.Cron)
	}
	if _, err := time.LoadLocation(s.TimeZone); err != nil || s.TimeZone == "Local" {
		return BadInput("schedule %s: %q is not a time zone; write it like Europe/Berlin", s.Name, s.TimeZone)
	}
	if s.CatchUpWindow() < 10*time.Second {
		return BadInput("schedule %s: the catch-up window must be at least 10s", s.Name)
	}
	if s.Workflow == "" {
		return BadInput("schedule %s names no workflow", s.Name)
	}
	if s.restoresInPlace() {
		return BadInput(`schedule %s would replace the live database, asking nobody; add "drill": true or "into" to its request`, s.Name)
	}
	return nil
}

func (s Schedule) restoresInPlace() bool {
	if s.Workflow != WorkflowPostgresRestore {
		return false
	}
	var r PostgresRestoreRequest
	_ = json.Unmarshal(s.Request, &r) // a malformed request asks for no drill
	return !r.Drill && !r.DryRun && r.Into == ""
}

// CatchUpWindow is CatchUp, or its default.
func (s Schedule) CatchUpWindow() time.Duration { return cmp.Or(s.CatchUp.Std(), 10*time.Minute) }

// ScheduleStatus is a schedule as Temporal has it.
type ScheduleStatus struct {
	Name     string `json:"name"`
	Workflow string `json:"workflow"`
	Target   string `json:"target"`
	Cron     string `json:"cron"`
	TimeZone string `json:"timeZone"`
	Paused   bool   `json:"paused"`
	// Configured schedules come from the worker's configuration, which decides all but Paused.
	Configured bool      `json:"configured"`
	NextRun    time.Time `json:"nextRun,omitzero"`
	LastID     string    `json:"lastId,omitempty"`
}

// Requester is who the schedule's operations are recorded as requested by.
func (s Schedule) Requester() string { return "schedule " + s.Name }

// WithTarget completes the options of a request, a JSON object or nothing, with its target.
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
