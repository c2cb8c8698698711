package activities

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/progress"
	"github.com/drydock-ops/drydock/kube"
)

// Interceptor gives every activity a heartbeat, a logger that names the operation, and errors whose
// type is their api.Cause.
type Interceptor struct {
	interceptor.WorkerInterceptorBase
	Log zerolog.Logger
}

func (i *Interceptor) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	return &inbound{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}, log: i.Log}
}

type inbound struct {
	interceptor.ActivityInboundInterceptorBase
	log zerolog.Logger
}

func (i *inbound) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	log := i.log.With().Str("operation", info.WorkflowExecution.ID).Str("activity", info.ActivityType.Name).Logger()
	heart := &heartbeat{}
	ctx, stop := context.WithCancel(context.WithValue(log.WithContext(ctx), heartbeatKey{}, heart))
	var beating sync.WaitGroup
	defer beating.Wait()
	defer stop()
	beating.Go(func() { heart.run(ctx, pace(info)) })

	result, err := i.Next.ExecuteActivity(ctx, in)
	if err == nil {
		log.Debug().Msg("done")
		return result, nil
	}
	return nil, classify(ctx, err)
}

// classify gives a Temporal error type to the errors that a retry will not fix. The workflows' retry policy lists those
// types as non-retryable.
func classify(ctx context.Context, err error) error {
	if _, typed := errors.AsType[*temporal.ApplicationError](err); typed {
		return err
	}
	switch {
	case ctx.Err() != nil:
		// An error that was caused by the activity's cancellation says nothing about the target.
		return ctx.Err()
	case Final(err):
		final := api.AsError(err)
		if final.Code != "" {
			return temporal.NewApplicationError(final.Message, string(final.Cause), final.Code)
		}
		return temporal.NewApplicationError(final.Message, string(final.Cause))
	}
	return err
}

// Final reports whether err is permanent, so that trying again will not help.
func Final(err error) bool { return api.CauseOf(err) != "" || kube.Rejected(err) }

// retryable is an error that Temporal must retry, whatever its cause. It has no Unwrap method, so that Final does not see
// the cause.
type retryable struct{ cause error }

func (e retryable) Error() string { return e.cause.Error() }

type heartbeatKey struct{}

type heartbeat struct {
	mu     sync.Mutex
	latest api.Activity
}

// beat is one heartbeat. Temporal's UI shows it as JSON, so it begins with a line for people. Clients read it as an
// api.Activity.
type beat struct {
	Summary string `json:"summary,omitempty"`
	api.Activity
}

// pace returns the time between an attempt's heartbeats. Temporal Cloud bills each one, so they are rare in the waits
// that can last for days: one that has a long heartbeat time-out, and one that is a long series of short attempts.
func pace(info activity.Info) time.Duration {
	const manyAttempts = 20
	if info.HeartbeatTimeout > time.Minute || info.Attempt > manyAttempts {
		return max(info.HeartbeatTimeout/2, time.Second)
	}
	return 500 * time.Millisecond
}

// run sends heartbeats even when there is no progress to report, because an activity learns of its cancellation only
// from the answer to a heartbeat.
func (h *heartbeat) run(ctx context.Context, pause time.Duration) {
	var meter progress.Meter
	for kube.Sleep(ctx, pause); ctx.Err() == nil; kube.Sleep(ctx, pause) {
		h.mu.Lock()
		latest := beat{Activity: h.latest}
		h.mu.Unlock()
		if latest.Progress != nil {
			latest.Progress = new(meter.Measure(*latest.Progress, time.Now()))
			latest.Summary = latest.Progress.String()
		}
		activity.RecordHeartbeat(ctx, latest)
	}
}

// Report changes the progress that the running activity's heartbeats carry. The CLI shows it to whoever follows the
// operation.
func Report(ctx context.Context, change func(*api.Activity)) {
	if h, ok := ctx.Value(heartbeatKey{}).(*heartbeat); ok {
		h.mu.Lock()
		defer h.mu.Unlock()
		change(&h.latest)
	}
}

// Until waits as kube.Until does, and also puts the reason for the wait into the activity's heartbeats.
func Until(ctx context.Context, timeout time.Duration, check func(context.Context) error, watches ...kube.Watch) error {
	return kube.Until(ctx, timeout, func(ctx context.Context) error {
		err := check(ctx)
		Report(ctx, func(a *api.Activity) {
			a.Waiting = ""
			if kube.IsWaiting(err) {
				a.Waiting = err.Error()
			}
		})
		return err
	}, watches...)
}

// Remaining returns how much of a time-out the earlier attempts of this activity have left. A retry gets at least 30
// seconds, so that an operation does not time out only because no worker was running.
func Remaining(ctx context.Context, timeout api.Duration) time.Duration {
	if !activity.IsActivity(ctx) || activity.GetInfo(ctx).Attempt == 1 {
		return timeout.Std()
	}
	return min(timeout.Std(), max(timeout.Std()-time.Since(activity.GetInfo(ctx).ScheduledTime), 30*time.Second))
}
