package cli

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestAListIsPrintedAsFieldsOfItsResult(t *testing.T) {
	type listed struct {
		DryRun         bool             `json:"dryRun"`
		ExpiredTags    []api.ExpiredTag `json:"expiredTags,omitempty"`
		UntaggedImages []api.ExpiredTag `json:"untaggedImages,omitempty"`
	}
	tags := []api.ExpiredTag{{Repository: "app", Tag: "v1"}, {Repository: "app", Tag: "v2"}}
	untagged := []api.ExpiredTag{{Repository: "app", Digest: "sha256:1", Rule: "yes"}}
	raw := api.RawResult{Status: api.Status{ID: "gc"}, Report: json.RawMessage(`{"dryRun":false}`)}
	for _, report := range []listed{{}, {ExpiredTags: tags}, {UntaggedImages: untagged}, {ExpiredTags: tags, UntaggedImages: untagged}} {
		var out, indented bytes.Buffer
		require.NoError(t, writeExpiredJSON(&out, raw, slices.Values(slices.Concat(report.ExpiredTags, report.UntaggedImages))))

		want, err := json.Marshal(api.Result[listed]{Status: raw.Status, Report: report})
		require.NoError(t, err)
		require.JSONEq(t, string(want), out.String())
		require.NoError(t, json.Indent(&indented, out.Bytes(), "", "  "))
		require.Equal(t, indented.String(), out.String())
	}
}

func TestAConfirmedCollectionCountsTheRequestsOfItsDryRunToo(t *testing.T) {
	b := storetest.NewBucket(t)
	b.Push("app", "old", storetest.Image("old"))
	b.Age(48 * time.Hour)
	b.Push("app", "new", storetest.Image("new"))
	proxy := b.Proxy()

	run := runRegistry("", "gc", "--root", proxy.Root, "--offline", "--keep-last", "1", "--yes", "-o", "json")

	report := run.collected(t).Report
	require.EqualValues(t, 1, report.Removed.Tags, run.errOut)
	require.Equal(t, proxy.Requests.Load(), report.Requests.Total())
}
