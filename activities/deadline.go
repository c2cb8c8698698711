package activities

import (
	"context"
	"encoding/json"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

const (
	// leastAttempt is the time that an attempt gets even if it begins after the deadline, so that an operation does not
	// fail only because no worker was running.
	leastAttempt = 2 * time.Minute
	// leastRestoreAttempts is how often restoring must fail before a person is asked. Without it, a single transient
	// error after a worker's long absence would be enough.
	leastRestoreAttempts = 8
)

// untilGrant is how long the steps from drain to grant may take together. The drain time-out counts twice, because the
// writers are waited for in the drain step and again in the grant step.
func (t Timeouts) untilGrant() api.Duration { return 2*t.Drain + t.Start }

// drainedAt returns when the operation began to close admission, or the present if it has not yet.
func (op *Operation) drainedAt() time.Time {
	if op.Source == nil {
		return time.Now()
	}
	var recorded source
	if json.Unmarshal(op.Source, &recorded) != nil || recorded.DrainedAt.IsZero() {
		return time.UnixMilli(op.StartedAt)
	}
	return recorded.DrainedAt
}

// byDeadline runs one attempt at a step before the grant. Once the deadline has passed, an error that would normally be
// retried ends the operation instead, so that admission is reopened.
func (j *job) byDeadline(ctx context.Context, step func(context.Context) error) error {
	deadline := j.drainedAt().Add(j.Plan.Timeouts.untilGrant().Std())
	attempt, cancel := context.WithTimeout(ctx, max(time.Until(deadline), leastAttempt))
	defer cancel()
	err := step(attempt)
	if err == nil || Final(err) || ctx.Err() != nil || time.Now().Before(deadline) {
		return err
	}
	return api.Failed("the executor could not be started within %s of the drain (twice timeouts.drain, plus timeouts.start): %v",
		j.Plan.Timeouts.untilGrant(), err)
}

// restoreIsOverdue reports whether admission is closed, and restoring it has failed for as long as
// closing it was allowed to take.
func (op *Operation) restoreIsOverdue(ctx context.Context) bool {
	if op.Source == nil || op.Plan.ReadOnly || !activity.IsActivity(ctx) {
		return false
	}
	info := activity.GetInfo(ctx)
	return info.Attempt >= leastRestoreAttempts && time.Since(info.ScheduledTime) > op.Plan.Timeouts.untilGrant().Std()
}

// ClosedSince returns, for each target whose admission is closed now, when it began to close.
func ClosedSince(ctx context.Context, l *ledger.Ledger) (map[string]time.Time, error) {
	rows, err := l.Drained(ctx)
	if err != nil {
		return nil, err
	}
	closed := map[string]time.Time{}
	for i := range rows {
		op, err := decode(&rows[i])
		if err != nil {
			return nil, err
		}
		earlier, ok := closed[op.Target]
		if !op.Plan.ReadOnly && (!ok || op.drainedAt().Before(earlier)) {
			closed[op.Target] = op.drainedAt()
		}
	}
	return closed, nil
}
