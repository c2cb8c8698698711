package workflows_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/activities/cache"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/longlist"
	kubecache "github.com/drydock-ops/drydock/kube/cache"
	"github.com/drydock-ops/drydock/workflows"
)

// cacheNode runs the real cache workflows, activities and ledger against a simulated cluster with one builder pod.
// Its executor pods touch no files: they record their input, and report the entries "big" and "small".
type cacheNode struct {
	*cluster
	t      *testing.T
	ledger *ledger.Ledger
	// inputs and log are written when an executor starts, under the cluster's lock.
	inputs []cache.Input
	log    bytes.Buffer
}

var cacheNodeEntries = []api.CacheEntry{{Name: "big", Bytes: 20, Files: 2}, {Name: "small", Bytes: 1, Files: 1}}

func newCacheNode(t *testing.T, annotations map[string]string) *cacheNode {
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	n := &cacheNode{cluster: newCluster(), t: t, ledger: l}
	n.onStart = n.execute
	n.PrependReactor("get", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		return action.GetSubresource() == "log", &runtime.Unknown{Raw: bytes.Clone(n.log.Bytes())}, nil
	})
	require.NoError(t, n.Tracker().Add(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: "builder", UID: "builder", Labels: map[string]string{"app": "builder"}, Annotations: annotations,
		},
		Spec: corev1.PodSpec{
			NodeName:   "node",
			Volumes:    []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}}},
			Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "cache", MountPath: "/cache"}}}},
		},
	}))
	return n
}

// execute plays an executor pod, from reading its input ConfigMap to leaving its termination message.
func (n *cacheNode) execute(pod *corev1.Pod) {
	dir := n.t.TempDir()
	input, err := n.Tracker().Get(corev1.SchemeGroupVersion.WithResource("configmaps"), namespace, pod.GenerateName+"input")
	must(err)
	must(os.WriteFile(filepath.Join(dir, executor.InputFile), input.(*corev1.ConfigMap).BinaryData[executor.InputFile], 0o600))
	n.log.Reset()
	files := executor.Files{InputDir: dir, Receipt: filepath.Join(dir, "receipt"), Volume: dir, Log: &n.log}
	work := func(_ context.Context, input cache.Input, _ func(api.Progress)) (output executor.Output, _ error) {
		n.inputs = append(n.inputs, input)
		report := api.CacheNodeReport{Source: input.Source}
		for _, entry := range cacheNodeEntries {
			report.Found.Add(entry.Amount())
		}
		output.Report, output.Items = report, longlist.Of(slices.Values(cacheNodeEntries))
		return output, nil
	}
	must(executor.Run(n.t.Context(), files, work))
	receipt, err := os.ReadFile(files.Receipt)
	must(err)
	n.exit(pod, 0, string(receipt))
}

func (n *cacheNode) run(id, workflow, request string) api.Result[api.CacheReport] {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	temporal := suite.NewTestWorkflowEnvironment()
	temporal.SetTestTimeout(2 * time.Minute)
	temporal.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: id})
	temporal.SetWorkerOptions(worker.Options{
		Interceptors: []interceptor.WorkerInterceptor{&activities.Interceptor{Log: zerolog.Nop()}}, DeadlockDetectionTimeout: time.Minute,
	})
	env := activities.Env{Cluster: n.connection(), Ledger: n.ledger, Image: "image"}
	config := cache.Config{
		Namespace: namespace, Selector: "app=builder", Mount: "/cache", Timeouts: activities.Timeouts{Drain: api.Duration(time.Nanosecond)},
	}
	temporal.RegisterActivity(&activities.Activities{Env: env, SearchAttributes: new(atomic.Bool), Kinds: map[string]activities.Kind{
		cache.KindName: &cache.Kind{Env: env, Targets: map[string]cache.Config{"builds": config}}, cache.NodeKindName: &cache.NodeKind{Env: env},
	}})
	temporal.RegisterActivity(&cache.Activities{Env: env})
	for _, function := range workflows.All() {
		temporal.RegisterWorkflow(function)
	}
	temporal.ExecuteWorkflow(workflow, json.RawMessage(request))

	op, err := n.ledger.Get(n.t.Context(), id)
	require.NoError(n.t, err, "%v", temporal.GetWorkflowError())
	require.Equal(n.t, ledger.Finished, op.Phase, "%v", temporal.GetWorkflowError())
	result, err := api.As[api.CacheReport](op.Result())
	require.NoError(n.t, err)
	return result
}

func TestCacheCleanGivesItsExecutorOnlyTheNamedEntriesOfAScan(t *testing.T) {
	t.Parallel()
	n := newCacheNode(t, map[string]string{kubecache.AnnotationClaims: "true"})
	scan := n.run("scan", api.WorkflowCacheScan, `{"target": "builds"}`)
	require.NoError(t, scan.Err())
	require.Equal(t, api.CacheAmount{Entries: 2, Files: 3, Bytes: 21}, scan.Report.Found)

	require.NoError(t, n.run("clean", api.WorkflowCacheClean, `{"target": "builds", "scan": "scan", "entries": ["small"]}`).Err())
	require.Len(t, n.inputs, 2)
	require.Equal(t, api.CacheSource{Node: "node", Pod: "builder", PodUID: "builder", HostPath: "/data"}, n.inputs[1].Source)
	require.True(t, n.inputs[1].Options.Named)
	require.Equal(t, cacheNodeEntries[1:], *n.inputs[1].Options.Planned)
}

func TestCacheBuilderThatDoesNotClaimStopsACleanButNotAScanOrADryRun(t *testing.T) {
	t.Parallel()
	n := newCacheNode(t, nil)
	clean := n.run("clean", api.WorkflowCacheClean, `{"target": "builds", "unusedFor": "14d"}`)
	require.Equal(t, api.OutcomeRefused, clean.Outcome)
	require.Contains(t, clean.Message, "pod test/builder mounts /data read-write without the annotation")
	require.Empty(t, n.inputs)

	require.NoError(t, n.run("scan", api.WorkflowCacheScan, `{"target": "builds"}`).Err())
	require.NoError(t, n.run("dry", api.WorkflowCacheClean, `{"target": "builds", "unusedFor": "14d", "dryRun": true}`).Err())
	require.Len(t, n.inputs, 2)
	require.True(t, n.inputs[1].Options.DryRun)
}

func TestCacheNodeRunsOnlyUnderARunningParent(t *testing.T) {
	t.Parallel()
	n := newCacheNode(t, nil)
	orphan := n.run("absent/node", api.WorkflowCacheNode, `{"target": "builds", "parent": "absent", "node": "node"}`)
	require.Equal(t, api.CauseBadInput, orphan.Cause)

	require.NoError(t, n.run("scan", api.WorkflowCacheScan, `{"target": "builds"}`).Err())
	late := n.run("again", api.WorkflowCacheNode, `{"target": "builds", "parent": "scan", "node": "node"}`)
	require.Equal(t, api.CauseCanceled, late.Cause)
	require.Len(t, n.inputs, 1)
}
