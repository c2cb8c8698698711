package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/misread"
)

// scheduleConfig is a schedule of a target. Its name is prefixed with the target's, and its request
// leaves the target out.
type scheduleConfig struct {
	// Name is the schedule's name. In Temporal and in "drydock schedule list" it is TARGET.NAME. It is required.
	Name string `json:"name"`
	// Cron is a cron expression with five fields, or a shorthand such as @daily. It is required.
	Cron string `json:"cron"`
	// TimeZone is the IANA time zone of the cron expression. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
	// CatchUp is how late a run may still start after Temporal was down. The default is 10m.
	CatchUp api.Duration `json:"catchUp,omitempty"`
	// Workflow is the operation to run, such as RegistryGC. It is required.
	Workflow string `json:"workflow"`
	// Request is the operation's request, without the target.
	Request json.RawMessage `json:"request,omitempty"`
}

func (s scheduleConfig) of(target string) (api.Schedule, error) {
	schedule := api.Schedule(s)
	if s.Name == "" {
		return schedule, errors.New("a schedule needs a name")
	}
	request, err := api.WithTarget(s.Request, target)
	if err := cmp.Or(err, misread.Options("request", s.Request), misread.Request(s.Workflow, request)); err != nil {
		return schedule, fmt.Errorf("schedule %s: %w", s.Name, err)
	}
	schedule.Name, schedule.Request = target+"."+s.Name, request
	return schedule, schedule.Validate()
}

func (t *target) readSchedules(name string) error {
	for _, s := range t.Schedules {
		schedule, err := s.of(name)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(t.schedules, func(other api.Schedule) bool { return other.Name == schedule.Name }) {
			return fmt.Errorf("two schedules are named %s", s.Name)
		}
		if _, err := Kinds(activities.Env{})[t.kind].Operations().Decode(schedule.Workflow, schedule.Request); err != nil {
			return fmt.Errorf("schedule %s: %w", s.Name, err)
		}
		t.schedules = append(t.schedules, schedule)
	}
	return nil
}

func (c *Config) schedules() (all []api.Schedule) {
	for _, name := range slices.Sorted(maps.Keys(c.targets)) {
		all = append(all, c.targets[name].schedules...)
	}
	return all
}

// scheduleRecovery creates the Schedule that looks for abandoned operations, unless it is there.
func scheduleRecovery(ctx context.Context, c client.Client, taskQueue string) (created bool, err error) {
	id := taskQueue + "-recovery"
	_, err = c.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID:            id,
		Spec:          client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: time.Minute}}},
		Overlap:       enumspb.SCHEDULE_OVERLAP_POLICY_SKIP,
		CatchupWindow: time.Minute,
		Action: &client.ScheduleWorkflowAction{
			ID: id, Workflow: api.WorkflowRecover, TaskQueue: taskQueue, WorkflowExecutionTimeout: 15 * time.Minute,
			StaticSummary: "Look for operations that lost their workflow",
		},
	})
	if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return false, nil
	}
	return err == nil, err
}
