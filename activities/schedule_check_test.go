package activities_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/registry"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/kube"
)

func TestScheduleIsPlannedAsARunWouldBe(t *testing.T) {
	env := activities.Env{
		Cluster: &kube.Cluster{Interface: fake.NewSimpleClientset()},
		Rules:   &policy.Book{Targets: map[string]policy.Rules{"demo": {Limits: policy.Limits{MinAge: api.Duration(24 * time.Hour)}}}},
	}
	kind := &registry.Kind{Env: env, Targets: map[string]registry.Config{"demo": {Namespace: "n", Deployment: "absent", KeepUntagged: true}}}
	a := &activities.Activities{
		Env: env, Kinds: map[string]activities.Kind{registry.KindName: kind}, Targets: []api.Target{{Name: "demo", Kind: registry.KindName}},
	}
	for _, c := range []struct {
		workflow, request string
		cause             api.Cause
		message           string
	}{
		{api.WorkflowRegistryGC, `{"target": "demo", "minAge": "1h"}`, api.CauseRefused, "limits.minAge requires at least 24h"},
		{api.WorkflowRegistryGC, `{"target": "demo", "keepRefs": ["app@sha256:short"]}`, api.CauseBadInput, "keepRefs"},
		{api.WorkflowRegistryGC, `{"target": "demo"}`, api.CauseRefused, "absent does not exist"},
		{api.WorkflowRegistryGC, `{"target": "demo", "minAeg": "1h"}`, api.CauseBadInput, `unknown field "minAeg"`},
		{api.WorkflowRegistryGC, `{"target": "other"}`, api.CauseBadInput, `no target "other"`},
		{api.WorkflowJobRun, `{"target": "demo"}`, api.CauseBadInput, "not a workflow of a registry target"},
	} {
		err := a.CheckScheduled(t.Context(), api.Schedule{Name: "nightly", Workflow: c.workflow, Request: json.RawMessage(c.request)})
		assert.ErrorContains(t, err, c.message)
		assert.Equal(t, c.cause, api.CauseOf(err), c.request)
	}
}
