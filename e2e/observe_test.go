//go:build e2e

package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/webhook"
)

// receiver is a webhook endpoint that checks signatures, and rejects deliveries until the test marks it as up.
type receiver struct {
	t              *testing.T
	secret         string
	mu             sync.Mutex
	up             bool
	turned, stored []webhook.Event
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	var event webhook.Event
	if err != nil || !assert.NoError(r.t, json.Unmarshal(body, &event)) {
		return
	}
	mac := hmac.New(sha256.New, []byte(r.secret))
	fmt.Fprintf(mac, "%s.%s.%s", event.ID, request.Header.Get("Webhook-Timestamp"), body)
	assert.Equal(r.t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), request.Header.Get("Webhook-Signature"))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.up {
		r.stored = append(r.stored, event)
		return
	}
	r.turned = append(r.turned, event)
	w.WriteHeader(http.StatusServiceUnavailable)
}

func TestRegistryCompletionEventSurvivesAnOutageAndACrash(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	r := &receiver{t: t, secret: "a-secret-of-some-length"}
	server := httptest.NewServer(r)
	defer server.Close()
	b.Setenv("HOOK_URL", server.URL+"/token-in-the-path")
	b.Setenv("HOOK_SECRET", r.secret)
	b.Setenv("DRYDOCK_REQUESTER", "platform-team")
	b.StartWorker(registry.Config()+"webhook: {url: {env: HOOK_URL}, secret: {env: HOOK_SECRET}}", "registry")
	b.Drydock("registry", "gc", "demo", "--id", "announced").Expect(0)

	b.KillWorkers()
	r.mu.Lock()
	r.up = true
	r.mu.Unlock()
	b.AddWorker()
	b.Drydock("recover").Expect(0)
	b.Drydock("registry", "gc", "absent", "--id", "mistaken").Expect(2)
	b.Drydock("recover").Expect(0)

	r.mu.Lock()
	defer r.mu.Unlock()
	events := slices.CompactFunc(r.stored, func(a, b webhook.Event) bool { return a.ID == b.ID })
	require.Len(t, events, 2)
	require.Equal(t, r.turned[0].ID, events[0].ID)
	require.Equal(t, []string{"io.drydock.operation.succeeded", "demo", "announced", "platform-team", "io.drydock.operation.refused"},
		[]string{events[0].Type, events[0].Subject, events[0].Data.ID, events[0].Data.Requester, events[1].Type})
	require.Equal(t, "RegistryGC announced on target demo, requested by platform-team, succeeded",
		b.Kubectl("get", "events", "--field-selector", "reason=OperationSucceeded,involvedObject.name=registry", "--output", "jsonpath={.items[*].message}"))
	b.NeverRevealed(r.secret)
	b.NeverRevealed("token-in-the-path")
}

func TestRegistryOnASchedule(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	registry := b.Registry(bed.RegistryOptions{})
	garbage := registry.Garbage("app:latest")
	listen := fmt.Sprintf("127.0.0.1:%d", bed.FreePort(t))
	config := func(schedules string) string {
		target := strings.Replace(registry.Target(), "{", "{owner: platform, schedules: ["+schedules+"], ", 1)
		return fmt.Sprintf("listen: %q\ntargets: {demo: %s}", listen, target)
	}
	schedules := func(want ...string) (listed []api.ScheduleStatus) {
		b.Eventually(func() error {
			listed = bed.JSON[struct{ Schedules []api.ScheduleStatus }](b.Drydock("schedule", "list", "-o", "json").Expect(0)).Schedules
			return holds(slices.EqualFunc(listed, want, func(s api.ScheduleStatus, name string) bool { return s.Name == name }), fmt.Sprint(want))
		})
		return listed
	}
	b.StartWorker(config(`{name: nightly, cron: "0 3 1 1 *", timeZone: Asia/Tokyo, workflow: RegistryGC, request: {minAge: 1h}}`), "registry")
	require.Equal(t, 18, schedules("demo.nightly")[0].NextRun.UTC().Hour())

	create := []string{"schedule", "create", "weekly", "--cron", "@weekly", "--workflow", "RegistryCheck", "--target", "demo"}
	b.Drydock(append(create, "--request", `{"depe": true}`)...).Expect(2, `unknown field "depe"`)
	b.Drydock(append(create, "--time-zone", "Mars/Olympus")...).Expect(2, "is not a time zone")
	b.Drydock(append(create, "--cron", "0 25 * * *")...).Expect(2, "Hour")
	b.Drydock(append(create, "--target", "absent")...).Expect(2, `no target "absent"`)
	b.Drydock(create...).Expect(0)
	b.Drydock(create...).Expect(3, "already a schedule")
	b.Drydock("schedule", "pause", "weekly").Expect(0)
	require.True(t, schedules("demo.nightly", "weekly")[1].Paused)
	b.Drydock("schedule", "delete", "demo.nightly").Expect(3, "comes from the worker's configuration")
	b.Start("temporal", "schedule", "describe", "--schedule-id", "drydock/demo.nightly", "-o", "json").Wait().Expect(0, "SCHEDULE_OVERLAP_POLICY_SKIP", `"600s"`)

	b.Start("temporal", "schedule", "trigger", "--schedule-id", "drydock/demo.nightly").Wait().Expect(0)
	var id string
	b.Eventually(func() error {
		id = schedules("demo.nightly", "weekly")[0].LastID
		return holds(id != "", "the schedule has run")
	})
	result := b.AwaitEnd(id)
	require.Equal(t, []string{"succeeded", "schedule demo.nightly"}, []string{string(result.Outcome), result.Requester})
	require.False(t, registry.Stores(garbage))

	b.Drydock("targets").Expect(0, "demo", "platform", "RegistryGC succeeded")
	b.Eventually(func() error {
		listed := b.Start("temporal", "workflow", "list", "--query", "DrydockTarget='demo' AND DrydockKind='registry' AND DrydockStep='done'").Wait().Expect(0)
		return holds(strings.Contains(listed.Stdout, id), "it is found by its search attributes")
	})
	b.Start("curl", "--fail", "--noproxy", "*", "http://"+listen+"/readyz", "http://"+listen+"/metrics").Wait().Expect(0,
		`drydock_operations_total{operation="RegistryGC",outcome="succeeded",target="demo"} 1`, `drydock_freed_bytes_total{target="demo"}`,
		`drydock_step_duration_seconds_count{operation="RegistryGC",step="grant"} 1`, `drydock_admission_closed_seconds_count{target="demo"} 1`,
		`drydock_operations_needing_attention{target="demo"} 0`, `drydock_schedule_last_success_timestamp_seconds{schedule="demo.nightly",target="demo"} 1.`)
	require.Contains(t, b.WorkerLog(), `"operation":"`+id+`"`)

	b.KillWorkers()
	b.StartWorker(config(""), "registry")
	schedules("weekly")
	b.Drydock("schedule", "delete", "weekly").Expect(0)
	b.Drydock("schedule", "pause", "weekly").Expect(2, "no schedule")
}

func TestRegistryDoctorGivesARemedyForEachFinding(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	b.Drydock("doctor", "--address", "127.0.0.1:1").Expect(1, "PROBLEM  temporal", "remedy:")
	b.Drydock("doctor").Expect(1, "ok       temporal", "PROBLEM  worker", "remedy:")
	b.StartWorker(fmt.Sprintf(`targets:
  foreign: {registry: {namespace: default, deployment: registry}}
  missing: {registry: {namespace: %s, deployment: absent}}`, b.Namespace), "registry")
	b.Drydock("doctor").Expect(1, "ok       ledger", "in namespace default the worker may not get jobs", "ok       permissions for missing", "absent does not exist")
	b.Drydock("registry", "gc", "foreign").Expect(3, "forbidden")
}
