//go:build e2e && faults

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryUsageShowsGrowthAsAReportAMetricAndAPage(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true})
	listen := fmt.Sprint("127.0.0.1:", bed.FreePort(t))
	b.StartWorker(fmt.Sprintf("listen: %q\ntargets: {demo: %s}", listen, reg.Target()), "registry")
	store := storetest.At(t, reg.Dir)
	web := store.Push("team/web", "v1", storetest.Image("web"))
	// These are more repositories than a result has room for, so the earlier run's list is needed.
	for i := range 400 {
		store.Push(fmt.Sprint("small/app-", i), "v1", storetest.Image("small"))
	}
	b.Drydock("registry", "usage", "demo", "--since", "30d").Expect(0, "no earlier run to compare with")
	added := store.Push("team/web", "v2", storetest.Image("larger", storetest.Layer(strings.Repeat("x", 1<<20))))

	result := executeByHand[api.RegistryUsageReport](b, "by-hand", api.WorkflowRegistryUsage, `{"target": "demo", "since": "30d"}`)

	full, err := b.Client.FullUsage(b.Ctx, result)
	require.NoError(t, err)
	require.NotNil(t, full.Growth)
	require.Equal(t, storetest.Size(added), full.Growth.Bytes)
	require.NotZero(t, full.Growth.FullAt)
	require.Equal(t, new(storetest.Size(added)), full.Prefixes[0].GrowthBytes)
	require.Equal(t, new(int64(0)), full.Repositories[400].GrowthBytes)
	metrics := b.Start("curl", "--fail", "--noproxy", "*", "http://"+listen+"/metrics").Wait()
	metrics.Expect(0, fmt.Sprintf(`drydock_registry_prefix_bytes{prefix="team",target="demo"} %g`, float64(storetest.Size(web, added))))

	// The registry would refuse this name, but anybody who can write to its volume can make the directory.
	const markup = `<img src=x onerror=document.body.remove()>`
	store.Push(markup, "v1", storetest.Image("markup", storetest.Layer(strings.Repeat("m", 1<<20))))
	page := b.Drydock("registry", "usage", "demo", "-o", "html").Expect(0).Stdout
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/favicon.ico" {
			requests.Add(1)
		}
		_, _ = io.WriteString(w, page)
	}))
	defer server.Close()
	browser := b.Browser()
	browser.Open(server.URL)
	browser.See("The store grew by 2.0 MiB")
	browser.See("small/app-399")
	// Only what is drawn and not covered can be clicked.
	browser.Click(`//div[@class="tile surged"]//b[.="web"]`)
	browser.Click(`//div[@class="tile surged"]//b[.="` + markup + `"]`)
	require.EqualValues(t, 1, requests.Load(), "the page loads something")
}

func TestRegistryBudgetOfATargetHoldsInABucketAndCanBeUndone(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Bucket: bed.KeysInConfig})
	b.StartWorker("targets: {demo: "+reg.PlainTarget("retention: [{repos: ['team/.*'], maxSize: 250KiB}]")+"}", "registry")
	images := map[string]storetest.Content{}
	for age, tag := range []string{"3", "2", "1"} {
		images[tag] = storetest.Image(tag, storetest.Layer(strings.Repeat(tag, 100<<10)))
		reg.Bucket.Old(time.Duration(2+2*age)*24*time.Hour, "team/app", tag, images[tag])
	}
	require.NoError(t, reg.Push("team/fresh:v1"))

	result := requireOutcome(b, reg, b.Begin(api.RegistryGCRequest{Target: "demo"}), api.OutcomeSucceeded, "")

	require.EqualValues(t, 1, result.Report.Removed.Tags)
	require.NotNil(t, result.Report.Undo)
	require.Equal(t, storetest.Size(images["1"]), result.Report.Undo.SetAsideBytes)
	served := reg.Bucket.Served()
	served.Lacks("team/app", "1")
	served.Pulls("team/app", "2", images["2"])
	b.Drydock("registry", "undo", "demo").Expect(0, "Put back 1 tag")
	served.Pulls("team/app", "1", images["1"])
	reg.PullAll(t)
}
