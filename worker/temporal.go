package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/starter"
)

// dial waits for Temporal, which in a fresh installation starts at the same time as the worker.
func dial(ctx context.Context, options client.Options) (client.Client, error) {
	for {
		c, err := client.DialContext(ctx, options)
		if err == nil || ctx.Err() != nil {
			return c, err
		}
		zerolog.Ctx(ctx).Warn().Err(err).Str("address", options.HostPort).Msg("waiting for Temporal")
		kube.Sleep(ctx, 2*time.Second)
	}
}

// ensureSearchAttributes registers Drydock's search attributes if the namespace lacks them. Where that is not allowed,
// as on Temporal Cloud, workflows set no attributes, because setting an unknown one would stall them.
func ensureSearchAttributes(ctx context.Context, c client.Client, namespace string) error {
	listed, err := c.OperatorService().ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: namespace})
	if err != nil {
		return fmt.Errorf("listing search attributes: %w", err)
	}
	missing := map[string]enumspb.IndexedValueType{}
	for _, name := range []string{api.AttributeTarget, api.AttributeKind, api.AttributeStep} {
		if listed.GetCustomAttributes()[name] != enumspb.INDEXED_VALUE_TYPE_KEYWORD {
			missing[name] = enumspb.INDEXED_VALUE_TYPE_KEYWORD
		}
	}
	if len(missing) == 0 {
		return nil
	}
	_, err = c.OperatorService().
		AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: missing})
	if err != nil {
		return fmt.Errorf("registering search attributes: %w", err)
	}
	return nil
}

// upkeep keeps the Schedules and search attributes in place. It checks regularly, because Temporal may lose its
// database while the worker runs.
func (w *running) upkeep(ctx context.Context) error {
	log := zerolog.Ctx(ctx)
	for synced := false; ctx.Err() == nil; {
		created, err := scheduleRecovery(ctx, w.shared.Temporal, w.config.TaskQueue)
		if created {
			synced = false
			w.index(ctx)
		}
		if err == nil && !synced {
			err = starter.New(w.shared.Temporal, starter.Options{TaskQueue: w.config.TaskQueue}).SyncSchedules(ctx, w.config.schedules())
			synced = err == nil
		}
		if api.CauseOf(err) == api.CauseBadInput {
			return err
		}
		pause := 30 * time.Second
		if err != nil && ctx.Err() == nil {
			log.Warn().Err(err).Msg("could not create or update the Schedules in Temporal; trying again")
			pause = 5 * time.Second
		}
		kube.Sleep(ctx, pause)
	}
	return nil
}

func (w *running) index(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := ensureSearchAttributes(ctx, w.shared.Temporal, w.namespace)
	w.indexed.Store(err == nil)
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not register Drydock's search attributes, so operations will have no search attributes")
	}
}
