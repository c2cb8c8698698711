package starter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/drydock-ops/drydock/api"
)

// memoSchedule is the memo field of a schedule's action that holds an api.ScheduleStatus. It is needed because Temporal
// does not keep the text of a cron expression.
const memoSchedule = "schedule"

func (c *Client) schedulePrefix() string { return c.options.TaskQueue + "/" }

func (c *Client) scheduleOptions(s api.Schedule, configured bool) (client.ScheduleOptions, error) {
	var request struct {
		Target string `json:"target"`
	}
	if err := s.Validate(); err != nil {
		return client.ScheduleOptions{}, err
	}
	if err := json.Unmarshal(s.Request, &request); err != nil {
		return client.ScheduleOptions{}, api.BadInput("schedule %s: the request is not a JSON object with a target: %v", s.Name, err)
	}
	about := api.ScheduleStatus{
		Name: s.Name, Workflow: s.Workflow, Target: request.Target, Cron: s.Cron,
		TimeZone: cmp.Or(s.TimeZone, "UTC"), Configured: configured,
	}
	return client.ScheduleOptions{
		ID:            c.schedulePrefix() + s.Name,
		Spec:          client.ScheduleSpec{CronExpressions: []string{s.Cron}, TimeZoneName: about.TimeZone},
		Overlap:       enumspb.SCHEDULE_OVERLAP_POLICY_SKIP,
		CatchupWindow: s.CatchUpWindow(),
		Action: &client.ScheduleWorkflowAction{
			ID: s.Name, Workflow: s.Workflow, Args: []any{s.Request}, TaskQueue: c.options.TaskQueue,
			StaticSummary: s.Workflow + " of " + request.Target,
			Memo:          map[string]any{api.MemoRequester: s.Requester(), memoSchedule: about},
		},
	}, nil
}

// CreateSchedule has a worker check the request as it would for a run, and then creates the schedule.
func (c *Client) CreateSchedule(ctx context.Context, s api.Schedule) error {
	options, err := c.scheduleOptions(s, false)
	if err != nil {
		return err
	}
	if _, err := Call[struct{}](ctx, c, api.WorkflowCheckSchedule, s); err != nil {
		return err
	}
	_, err = c.temporal.ScheduleClient().Create(ctx, options)
	if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return api.Refused("there is already a schedule %[1]s; choose another name, or run \"drydock schedule delete %[1]s\" first", s.Name)
	}
	return scheduleError(s.Name, err)
}

// SyncSchedules creates, updates and deletes schedules in Temporal, so that those from the worker's configuration are
// exactly the given ones. A paused schedule stays paused. Workers call it.
func (c *Client) SyncSchedules(ctx context.Context, schedules []api.Schedule) error {
	for _, s := range schedules {
		options, err := c.scheduleOptions(s, true)
		if err != nil {
			return err
		}
		_, err = c.temporal.ScheduleClient().Create(ctx, options)
		if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
			err = c.schedule(ctx, s.Name).Update(ctx,
				client.ScheduleUpdateOptions{DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
					return &client.ScheduleUpdate{Schedule: &client.Schedule{
						Action: options.Action, Spec: &options.Spec, State: in.Description.Schedule.State,
						Policy: &client.SchedulePolicies{Overlap: options.Overlap, CatchupWindow: options.CatchupWindow},
					}}, nil
				}})
		}
		if err != nil {
			return scheduleError(s.Name, err)
		}
	}
	existing, err := c.Schedules(ctx)
	for _, e := range existing {
		if e.Configured && !slices.ContainsFunc(schedules, func(s api.Schedule) bool { return s.Name == e.Name }) {
			if failure := c.schedule(ctx, e.Name).Delete(ctx); !notFound(failure) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

func (c *Client) schedule(ctx context.Context, name string) client.ScheduleHandle {
	return c.temporal.ScheduleClient().GetHandle(ctx, c.schedulePrefix()+name)
}

// Schedules lists the schedules of this task queue, sorted by name. A new schedule can take a moment to appear. It needs no
// worker, and so leaves Last out; see SchedulesWithLast.
func (c *Client) Schedules(ctx context.Context) ([]api.ScheduleStatus, error) {
	entries, err := c.temporal.ScheduleClient().List(ctx, client.ScheduleListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing schedules: %w", err)
	}
	all := []api.ScheduleStatus{}
	for entries.HasNext() {
		entry, err := entries.Next()
		if err != nil {
			return nil, fmt.Errorf("listing schedules: %w", err)
		}
		name, ours := strings.CutPrefix(entry.ID, c.schedulePrefix())
		if !ours {
			continue
		}
		if described, err := c.describeSchedule(ctx, name); err == nil && described.Name != "" {
			all = append(all, described.ScheduleStatus)
		} else if err != nil && !notFound(err) {
			return nil, scheduleError(name, err)
		}
	}
	slices.SortFunc(all, func(a, b api.ScheduleStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// PauseSchedule stops a schedule from starting operations, or resumes it if paused is false.
func (c *Client) PauseSchedule(ctx context.Context, name string, paused bool) error {
	note := "by " + cmp.Or(c.options.Requester, "an unknown requester")
	if paused {
		return scheduleError(name, c.schedule(ctx, name).Pause(ctx, client.SchedulePauseOptions{Note: note}))
	}
	return scheduleError(name, c.schedule(ctx, name).Unpause(ctx, client.ScheduleUnpauseOptions{Note: note}))
}

// DeleteSchedule deletes a schedule, unless it comes from the worker's configuration. An operation that the schedule
// has already started keeps running.
func (c *Client) DeleteSchedule(ctx context.Context, name string) error {
	status, err := c.describeSchedule(ctx, name)
	if err == nil && status.Configured {
		return api.Refused("schedule %[1]s comes from the worker's configuration, so a worker would recreate it; "+
			"remove it there, or run \"drydock schedule pause %[1]s\"", name)
	}
	if err == nil {
		err = c.schedule(ctx, name).Delete(ctx)
	}
	return scheduleError(name, err)
}

func scheduleError(name string, err error) error {
	_, invalid := errors.AsType[*serviceerror.InvalidArgument](err)
	switch {
	case err == nil:
		return nil
	case notFound(err):
		return api.BadInput(`there is no schedule %q; run "drydock schedule list" to see the schedules`, name)
	case invalid:
		return api.BadInput("schedule %s: %v", name, err)
	}
	return fmt.Errorf("schedule %s: %w", name, err)
}
