package workflows_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
)

// world runs the real activities and ledger against a simulated cluster. It is also a kind of target, whose methods
// check that the protocol keeps its promises.
type world struct {
	*cluster
	t      *testing.T
	shared *activities.Activities

	claimUID  string
	intruder  bool
	admission metav1.ObjectMeta
	closed    bool
	timeouts  activities.Timeouts
	readOnly  bool
	// careful makes the target object to reopening unless its executor succeeded, as a user's own Job does.
	careful bool
	// pause, if set, is called as an activity enters a method of the target.
	pause atomic.Pointer[func(method string)]
}

func newWorld(t *testing.T) *world { return newWorldIn(t, t.TempDir()) }

// newWorldIn keeps the ledger in a directory of the caller's.
func newWorldIn(t *testing.T, dir string) *world {
	l, err := ledger.OpenSQLite(t.Context(), filepath.Join(dir, "ledger.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	short := api.Duration(time.Nanosecond)
	w := &world{cluster: newCluster(), t: t, claimUID: "first", timeouts: activities.Timeouts{Drain: short, Proof: short}}
	w.shared = &activities.Activities{
		Env: activities.Env{Cluster: w.connection(), Ledger: l}, Kinds: map[string]activities.Kind{"registry": w},
		SearchAttributes: new(atomic.Bool),
	}
	w.onStart = func(pod *corev1.Pod) {
		op, err := l.Get(context.Background(), pod.Annotations[kube.AnnotationOperation])
		if assert.NoError(t, err) {
			assert.Equal(t, string(pod.UID), op.PodUID, "an executor started without a grant")
		}
		assert.True(t, w.closed || w.readOnly, "an executor started with admission open")
	}
	return w
}

func (w *world) Operations() activities.Operations { return w }
func (*world) CheckScheduled(api.Request) error    { return nil }

func (*world) Decode(_ string, data []byte) (api.Request, error) {
	return api.Decode[api.RegistryGCRequest](data)
}

func (w *world) Plan(context.Context, api.Request) (activities.Snapshot, error) {
	return activities.Snapshot{Namespace: namespace, Locks: []string{"target demo"}, Timeouts: w.timeouts, ReadOnly: w.readOnly}, nil
}

func (*world) Diagnose(context.Context, string) error { return nil }
func (*world) Namespace(string) string                { return namespace }

func (w *world) Bind(op *activities.Operation) (activities.Target, error) { return target{w, op}, nil }

type target struct {
	w  *world
	op *activities.Operation
}

func (t target) enter(method string, do func()) {
	pause := t.w.pause.Load()
	if pause != nil {
		(*pause)(method)
	}
	t.w.change(do)
}

func (t target) Storage(context.Context) (facts []kube.Fact, _ error) {
	t.enter("Storage", func() { facts = []kube.Fact{{Name: "claim", Value: t.w.claimUID}} })
	return facts, nil
}

func (t target) Executor(context.Context) (corev1.PodTemplateSpec, []kube.Fact, error) {
	return corev1.PodTemplateSpec{Spec: mountingTheClaim(t.op.Plan.ReadOnly)}, nil, nil
}

func mountingTheClaim(readOnly bool) corev1.PodSpec {
	container := kube.ExecutorContainer("image", "test")
	container.VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data", ReadOnly: readOnly}}
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	return corev1.PodSpec{Containers: []corev1.Container{container}, Volumes: []corev1.Volume{{Name: "data", VolumeSource: source}}}
}

func (t target) Objections(context.Context) ([]activities.Objection, error) {
	if !t.w.careful || (t.op.Termination != nil && t.op.Termination.ExitCode == 0) {
		return nil, nil
	}
	return []activities.Objection{{Name: "half-done", Reason: "the work may be half done"}}, nil
}

func (t target) Input(context.Context) ([]byte, error) {
	t.enter("Input", func() {})
	return nil, nil
}

func (t target) Admission(context.Context) (was json.RawMessage, err error) {
	t.enter("Admission", func() { was, err = json.Marshal(t.w.closed) })
	return was, err
}

func (t target) Close(context.Context) (err error) {
	t.enter("Close", func() {
		err = kube.Fence(&t.w.admission, t.op.Epoch)
		if err == nil {
			t.w.closed = true
		}
	})
	return err
}

func (t target) Certify(context.Context, bool) (err error) {
	t.enter("Certify", func() {
		if t.w.intruder {
			err = kube.Waiting("pod intruder can write")
		}
	})
	return err
}

func (t target) Reopen(context.Context) (err error) {
	t.enter("Reopen", func() {
		if kube.Fence(&t.w.admission, t.op.RestoreEpoch()) == nil {
			assert.False(t.w.t, t.w.living > 0 && t.op.Resolution == nil, "admission was reopened while an executor lived")
			err = json.Unmarshal(t.op.Admission, &t.w.closed)
		}
	})
	return err
}

func (target) Watches() []kube.Watch { return nil }

// judge checks what must hold after any operation: at most one executor ran, admission is open, and nothing is left
// behind.
func (w *world) judge() {
	w.change(func() {
		w.down = 0
		assert.LessOrEqual(w.t, w.started, 1, "the executor ran twice")
		assert.False(w.t, w.closed, "admission is still closed")
	})
	// An attempt that was canceled may still be tidying up after itself.
	require.EventuallyWithT(w.t, func(t *assert.CollectT) {
		ctx, all := w.t.Context(), metav1.ListOptions{}
		jobs, err := w.BatchV1().Jobs(namespace).List(ctx, all)
		require.NoError(t, err)
		pods, err := w.CoreV1().Pods(namespace).List(ctx, all)
		require.NoError(t, err)
		configs, err := w.CoreV1().ConfigMaps(namespace).List(ctx, all)
		require.NoError(t, err)
		owners, err := w.shared.Ledger.Owners(ctx)
		require.NoError(t, err)
		require.Equal(t, []int{0, 0, 0, 0}, []int{len(jobs.Items), len(pods.Items), len(configs.Items), len(owners)},
			"Jobs, pods, ConfigMaps and owners left")
	}, time.Minute, 10*time.Millisecond)
}
