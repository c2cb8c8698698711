//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/kube"
)

var exclusively = api.RegistryGCRequest{Target: "demo", Exclusive: true}

// heldRegistry returns a registry with garbage, and starts a worker whose executors can be paused with HoldExecutors.
func heldRegistry(t *testing.T, settings ...string) (*bed.Bed, *bed.Registry) {
	t.Helper()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	b.StartWorker(reg.HeldImage()+reg.Config(settings...), "registry")
	reg.Garbage("app:v1")
	return b, reg
}

// awaitRunning waits until an operation's executor has started.
func awaitRunning(b *bed.Bed, id string) {
	b.T.Helper()
	b.Eventually(func() error {
		pod := b.Executor(id)
		return kube.WhyNotStarted(&pod)
	})
}

// requireWriteWaits begins uploads until one has reached the gate and waits there. None may be admitted.
func requireWriteWaits(b *bed.Bed, address string) {
	b.T.Helper()
	b.Eventually(func() error {
		var sent atomic.Bool
		ctx, cancel := context.WithTimeout(b.Ctx, time.Second)
		defer cancel()
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent.Store(true) }})
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/v2/probe/blobs/uploads/", nil)
		require.NoError(b.T, err)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if errors.Is(err, context.DeadlineExceeded) && sent.Load() {
			return nil
		} else if err != nil {
			return err
		}
		defer response.Body.Close()
		require.NotEqual(b.T, http.StatusAccepted, response.StatusCode, "a write was admitted")
		return fmt.Errorf("the gate answers %s", response.Status)
	})
}

// requireOutcome waits until an operation has ended and all of its objects are gone from the cluster.
func requireOutcome(b *bed.Bed, reg *bed.Registry, id string, outcome api.Outcome, message string) api.Result[api.RegistryGCReport] {
	b.T.Helper()
	result, err := api.As[api.RegistryGCReport](b.AwaitEnd(id))
	require.NoError(b.T, err)
	require.Equal(b.T, outcome, result.Outcome, result.Status)
	require.Contains(b.T, result.Message, message)
	require.True(b.T, reg.AdmissionOpen())
	b.NothingLeft()
	return result
}

// requireServing requires that pushes and pulls work.
func requireServing(b *bed.Bed, reg *bed.Registry) {
	b.T.Helper()
	reg.Await()
	require.NoError(b.T, reg.Push("app:afterwards"))
	reg.PullAll(b.T)
}

func TestRegistryExclusiveCollectionHoldsPushesAndServesPulls(t *testing.T) {
	t.Parallel()
	b, reg := heldRegistry(t)
	release := reg.HoldExecutors()
	id := b.Begin(exclusively)
	awaitRunning(b, id)

	b.Drydock("registry", "gc", "demo").Expect(3, id)
	b.Drydock("registry", "detach", reg.String()).Expect(3, "operation "+id+" holds the admission")

	pushed := make(chan error, 1)
	go func() { pushed <- reg.Push("app:during") }()
	requireWriteWaits(b, reg.Address)
	reg.PullAll(t)
	require.Empty(t, pushed, "the push did not wait")

	release()
	require.NoError(t, <-pushed)
	result := requireOutcome(b, reg, id, api.OutcomeSucceeded, "")
	require.EqualValues(t, 1, result.Report.Removed.Manifests)
	reg.PullAll(t)
}

func TestRegistryCancelRestoresAdmissionOnlyAfterTheExecutor(t *testing.T) {
	t.Parallel()
	b, reg := heldRegistry(t)
	garbage := reg.Garbage("app:v2")

	t.Log("before the grant")
	hold := b.Hold(bed.Before("Grant"))
	id := b.Begin(exclusively)
	hold.Reached()
	requireWriteWaits(b, reg.Address)
	b.Drydock("cancel", id, "--detach").Expect(0)
	b.Eventually(func() error {
		if b.Returned(id, "Revoke") == 0 {
			return errors.New("the grant is not revoked yet")
		}
		return nil
	})
	hold.Release()
	requireOutcome(b, reg, id, api.OutcomeCanceled, "canceled")
	require.Empty(t, b.Kubectl("get", "events", "--field-selector", "reason=Scheduled,involvedObject.name!="+b.Pods("app=registry")[0].Name, "--output", "name"))

	t.Log("after the grant")
	release := reg.HoldExecutors()
	id = b.Begin(exclusively)
	awaitRunning(b, id)
	b.Drydock("cancel", id, "--detach").Expect(0)
	reg.AwaitStopRequest()
	requireWriteWaits(b, reg.Address)
	require.False(t, reg.AdmissionOpen())
	release()
	requireOutcome(b, reg, id, api.OutcomeCanceled, "canceled")

	require.True(t, reg.Stores(garbage))
	requireServing(b, reg)
}
