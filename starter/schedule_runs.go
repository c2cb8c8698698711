package starter

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/drydock-ops/drydock/api"
)

// SchedulesWithLast is Schedules with the status of each one's latest run.
func (c *Client) SchedulesWithLast(ctx context.Context) ([]api.ScheduleStatus, error) {
	schedules, err := c.Schedules(ctx)
	var runs []*api.Status
	for i := range schedules {
		if s := &schedules[i]; s.LastID != "" {
			s.Last = &api.Status{ID: s.LastID}
			runs = append(runs, s.Last)
		}
	}
	c.fillRuns(ctx, runs)
	return schedules, err
}

// DescribeSchedule returns a schedule with its request, its next times and its latest runs.
func (c *Client) DescribeSchedule(ctx context.Context, name string) (api.ScheduleDescription, error) {
	d, err := c.describeSchedule(ctx, name)
	var runs []*api.Status
	for i := range d.Runs {
		runs = append(runs, &d.Runs[i])
	}
	c.fillRuns(ctx, runs)
	if len(runs) > 0 {
		d.Last = runs[0]
	}
	return d, scheduleError(name, err)
}

// fillRuns reads the status of each run by its ID. One that cannot be read must not hide the schedule, and without a worker
// that takes seconds to find out, so several are read at once.
func (c *Client) fillRuns(ctx context.Context, runs []*api.Status) {
	var reading sync.WaitGroup
	slots := make(chan struct{}, 16)
	for _, run := range runs {
		slots <- struct{}{}
		reading.Go(func() {
			defer func() { <-slots }()
			result, err := c.Status(ctx, run.ID)
			if err != nil {
				run.Waiting = err.Error()
				return
			}
			result.Options, result.Proposal = nil, nil
			if result.StartedAt.IsZero() {
				result.StartedAt = run.StartedAt
			}
			*run = result.Status
		})
	}
	reading.Wait()
}

// describeSchedule asks only Temporal, so its runs have no more than their IDs and times.
func (c *Client) describeSchedule(ctx context.Context, name string) (d api.ScheduleDescription, err error) {
	described, err := c.schedule(ctx, name).Describe(ctx)
	if err != nil {
		return d, err
	}
	if action, ok := described.Schedule.Action.(*client.ScheduleWorkflowAction); ok {
		err = c.readAction(action, &d)
	}
	info, state := described.Info, described.Schedule.State
	d.Paused, d.Note, d.Overlapped, d.Missed = state.Paused, state.Note, info.NumActionsSkippedOverlap, info.NumActionsMissedCatchupWindow
	d.CatchUp, d.NextRuns, d.Runs = api.Duration(described.Schedule.Policy.CatchupWindow), []time.Time{}, []api.Status{}
	if len(info.NextActionTimes) > 0 && !d.Paused {
		d.NextRun, d.NextRuns = info.NextActionTimes[0], info.NextActionTimes
	}
	for _, action := range slices.Backward(info.RecentActions) {
		if run := action.StartWorkflowResult; run != nil && run.WorkflowID != "" {
			d.Runs = append(d.Runs, api.Status{ID: run.WorkflowID, StartedAt: action.ActualTime})
		}
	}
	if len(d.Runs) > 0 {
		d.LastID = d.Runs[0].ID
	}
	return d, err
}

func (c *Client) readAction(action *client.ScheduleWorkflowAction, d *api.ScheduleDescription) error {
	about, ok := action.Memo[memoSchedule].(*commonpb.Payload)
	if !ok {
		return nil
	}
	if len(action.Args) > 0 {
		if request, ok := action.Args[0].(*commonpb.Payload); ok {
			// A request that was changed by hand may be unreadable. Its runs then say so, and it must not hide the schedule.
			_ = c.options.DataConverter.FromPayload(request, &d.Request)
		}
	}
	return c.options.DataConverter.FromPayload(about, &d.ScheduleStatus)
}

// RunSchedule starts a run of a schedule now, even if it is paused, and returns the operation's ID. The run is like any other
// of the schedule: windows, limits and approval apply, and it does not start while the previous one is still going.
func (c *Client) RunSchedule(ctx context.Context, name string) (string, error) {
	// Temporal would keep the run until a worker came back, and it would then begin unexpectedly.
	if _, err := c.List(ctx, api.ListRequest{Limit: 1}); err != nil {
		return "", err
	}
	before, err := c.describeSchedule(ctx, name)
	if err != nil {
		return "", scheduleError(name, err)
	}
	if len(before.Runs) > 0 {
		// A run's ID has its time in whole seconds, and no ID can be used twice.
		sleep(ctx, min(time.Until(before.Runs[0].StartedAt.Add(time.Second)), time.Second))
	}
	if err := c.schedule(ctx, name).Trigger(ctx, client.ScheduleTriggerOptions{Overlap: enumspb.SCHEDULE_OVERLAP_POLICY_SKIP}); err != nil {
		return "", scheduleError(name, err)
	}
	// Temporal does not say which run a trigger started, so that is the next one to appear.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); sleep(ctx, 200*time.Millisecond) {
		now, err := c.describeSchedule(ctx, name)
		switch {
		case err != nil:
			return "", errors.Join(unseenRun(name), err)
		case now.LastID != before.LastID:
			return now.LastID, nil
		case now.Overlapped > before.Overlapped:
			return "", api.Refused(`nothing was started, because the previous run of schedule %s is still going; `+
				`to follow it, run "drydock status %s --wait"`, name, api.ShellWord(now.LastID))
		}
	}
	return "", unseenRun(name)
}

func unseenRun(name string) error {
	return api.Failed(`Temporal was asked for a run, which has not appeared but may still start; see "drydock schedule describe %s"`, name)
}
