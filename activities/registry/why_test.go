package registry

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

func TestWhyFindsTheTargetsLatestRealRemovalInTheLedger(t *testing.T) {
	ctx := t.Context()
	l, err := ledger.OpenSQLite(ctx, filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	defer l.Close()
	started := int64(0)
	add := func(id, workflow, target, request string, removed ...api.ExpiredTag) {
		started++
		_, err := l.Add(ctx, ledger.Operation{ID: id, Workflow: workflow, Target: target, Request: json.RawMessage(request), StartedAt: started})
		require.NoError(t, err)
		for i, item := range removed {
			require.NoError(t, ledger.Items[api.ExpiredTag](l, id).Put(ctx, ledger.Record[api.ExpiredTag]{Name: fmt.Sprint(i), Value: item}))
		}
	}
	v1 := api.ExpiredTag{Repository: "app", Tag: "v1", Digest: "sha256:1", Rule: "registry delete"}
	add("earlier", api.WorkflowRegistryGC, "demo", `{}`, v1)
	add("latest", api.WorkflowRegistryDelete, "demo", `{}`, api.ExpiredTag{Repository: "other", Tag: "v1"}, v1)
	add("dry", api.WorkflowRegistryGC, "demo", `{"dryRun":true}`, v1)
	add("undo", api.WorkflowRegistryUndo, "demo", `{}`, v1)
	add("elsewhere", api.WorkflowRegistryGC, "other", `{}`, v1)
	add("dropped", api.WorkflowRegistryGC, "demo", `{}`, v1)
	require.NoError(t, l.DropList(ctx, "dropped", "the ledger was full"))
	for i := range 200 { // These fill the first page of operations.
		add(fmt.Sprint("check-", i), api.WorkflowRegistryCheck, "demo", `{}`)
	}

	removal, err := lastRemoval(ctx, l, api.RegistryWhyRequest{Target: "demo", Ref: "app:v1"})

	require.NoError(t, err)
	require.Equal(t, []string{"latest", "app", v1.Rule}, []string{removal.Operation, removal.Repository, removal.Rule})
	removal, err = lastRemoval(ctx, l, api.RegistryWhyRequest{Target: "demo", Ref: "app:v2"})
	require.NoError(t, err)
	require.Nil(t, removal)
}
