package activities

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/kube"
)

// AwaitInput is the input of one call of Await. The workflow waits for an executor in a series of such calls, each at
// most Slice long, so that its status query stays up to date.
type AwaitInput struct {
	ID        string        `json:"id"`
	GrantedAt time.Time     `json:"grantedAt"`
	Slice     time.Duration `json:"slice"`
	// Refresh, if set, is how soon Await may return only to tell the workflow of the executor's progress.
	Refresh time.Duration `json:"refresh,omitempty"`
	// Known is the state that the workflow last saw. Await returns early if the executor's state differs from it.
	Known api.Activity `json:"known"`
}

// worthTelling reports whether Await should return early with this progress. Nobody follows the log between two calls, so
// after the first count it does so only while the executor is far from printing its result.
func (in AwaitInput) worthTelling(now *api.Progress, waited time.Duration) bool {
	const farSeconds = 5
	if in.Refresh == 0 || waited < in.Refresh || now == nil {
		return false
	}
	return in.Known.Progress == nil || now.SecondsLeft >= farSeconds
}

// Awaited is the executor's state at the end of one call of Await.
type Awaited struct {
	api.Activity
	Terminated bool `json:"terminated,omitempty"`
}

// Await watches the executor and the other writers. If it fails, the restore step stops the executor.
func (a *Activities) Await(ctx context.Context, in AwaitInput) (Awaited, error) {
	j, err := a.job(ctx, in.ID)
	if err != nil {
		return Awaited{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w := &watch{job: j, grantedAt: in.GrantedAt, seen: in.Known}
	watches := []kube.Watch{a.Cluster.WatchPods(j.Scope())}
	if !j.Plan.ReadOnly {
		watches = j.writerWatches()
	}
	began := time.Now()
	check := func(ctx context.Context) error {
		if j.Termination != nil {
			return nil
		}
		pod, err := w.look(ctx)
		switch {
		case stopsExecutor(err):
			return err
		case err != nil:
			w.see(ctx, api.ExecutorUnknown, err.Error())
		case kube.Terminated(pod) != nil:
			return a.storeTermination(ctx, j, pod, kube.Terminated(pod))
		}
		// The short delay keeps a state that flips back and forth from filling the workflow's history.
		if w.latest().Executor != in.Known.Executor && time.Since(began) > in.Slice/40 {
			return nil
		}
		if in.worthTelling(w.latest().Progress, time.Since(began)) && !j.transcript.Begun() {
			return nil
		}
		return kube.Waiting("the executor has not ended")
	}
	err = kube.Until(ctx, in.Slice, check, watches...)
	if kube.IsWaiting(err) && j.transcript.Begun() {
		// The executor is about to end, and the next call might not find all of its result in the log any more.
		err = kube.Until(ctx, in.Slice, check, watches...)
	}
	if err != nil && !kube.IsWaiting(err) {
		return Awaited{}, err
	}
	return Awaited{Activity: w.latest(), Terminated: j.Termination != nil}, nil
}

// stopsExecutor reports whether err is a problem that the worker has observed. A request that the API server rejected
// is not one: it only means that the worker could not look, as when its RoleBinding is being replaced.
func stopsExecutor(err error) bool { return api.CauseOf(err) != "" && !kube.Rejected(err) }

// watch is what one call of Await knows about the executor.
type watch struct {
	*job
	grantedAt time.Time

	mu        sync.Mutex
	seen      api.Activity
	following bool
}

func (w *watch) latest() api.Activity {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen
}

func (w *watch) change(ctx context.Context, change func(*api.Activity)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.seen)
	Report(ctx, func(a *api.Activity) { *a = w.seen })
}

func (w *watch) see(ctx context.Context, state api.ExecutorState, waiting string) {
	w.change(ctx, func(a *api.Activity) { a.Executor, a.Waiting = state, waiting })
}

// look reads the granted pod and checks that it may go on running. An error is either a reason to stop the pod (see
// stopsExecutor), or says why its state is unknown.
func (w *watch) look(ctx context.Context) (*corev1.Pod, error) {
	// The Job is read before the pod. In the other order, a pod that ends between the two reads would seem to be
	// running under a Job that has completed.
	live, err := w.cluster.BatchV1().Jobs(w.Plan.Namespace).Get(ctx, w.Scope().Name(), metav1.GetOptions{})
	if kube.IgnoreNotFound(err) != nil {
		return nil, err
	}
	pod, err := w.grantedPod(ctx)
	switch {
	case err != nil:
		return nil, err
	case pod == nil:
		return nil, w.vanished(ctx)
	case kube.Terminated(pod) != nil:
		return pod, nil
	case pod.DeletionTimestamp != nil:
		return nil, w.vanished(ctx)
	}
	if err := w.mayGoOn(ctx, pod); err != nil {
		return nil, err
	}
	if kube.ClaimsEnded(live) || pod.Status.Phase == corev1.PodFailed {
		return nil, errors.New("the Job's status says that it has ended, but the kubelet has not reported its pod terminated")
	}
	switch err := kube.WhyNotStarted(pod); {
	case err == nil:
		w.see(ctx, api.ExecutorRunning, "")
		w.follow(ctx, pod)
	case !kube.IsWaiting(err):
		return nil, err
	case time.Since(idleSince(pod, w.grantedAt)) > w.Plan.Timeouts.Start.Std():
		return nil, api.Failed("the executor did not start within %s: %v", w.Plan.Timeouts.Start, err)
	default:
		w.see(ctx, api.ExecutorWaiting, err.Error())
	}
	return pod, nil
}

// idleSince returns when the pod's latest container ended, or else the time of the grant. The time that
// init containers spend on their work does not count against the start of the next container.
func idleSince(pod *corev1.Pod, since time.Time) time.Time {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended := container.State.Terminated
		if ended != nil && ended.FinishedAt.After(since) {
			since = ended.FinishedAt.Time
		}
	}
	return since
}

func (w *watch) vanished(ctx context.Context) error {
	if err := w.usable(w.cluster.Anchor(ctx, w.Scope())); err != nil {
		return err
	}
	return errPodDeleted
}

var errPodDeleted = &api.Error{Cause: api.CauseFailed, Code: "PodDeleted", Message: "the executor's pod was deleted"}

// mayGoOn returns an error if the executor is past its time limit, another writer has appeared, or its node has stopped
// reporting.
func (w *watch) mayGoOn(ctx context.Context, pod *corev1.Pod) error {
	limit := w.Plan.Timeouts.Run
	if limit > 0 && time.Since(w.grantedAt) > limit.Std() {
		return api.Failed("the executor was stopped at its time limit of %s", limit)
	}
	if !w.Plan.ReadOnly {
		err := w.target.Certify(ctx, true)
		if kube.IsWaiting(err) || stopsExecutor(err) {
			return api.Failed("the executor was stopped, because another writer could not be ruled out: %v", err)
		} else if err != nil {
			return err
		}
	}
	if pod.Spec.NodeName == "" {
		return nil
	}
	since, err := w.cluster.SilentSince(ctx, pod.Spec.NodeName)
	switch {
	case err != nil || since.IsZero():
		return err
	case time.Since(since) > w.Plan.Timeouts.Proof.Std():
		return api.Failed("the executor's node %s stopped reporting", pod.Spec.NodeName)
	}
	return errors.New("node " + pod.Spec.NodeName + " has stopped reporting")
}

// follow reads progress and the result from the pod's log in the background. If the stream ends, the next call opens it again.
func (w *watch) follow(ctx context.Context, pod *corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.following || w.Plan.Foreign {
		return
	}
	w.following = true
	go func() {
		options := &corev1.PodLogOptions{Container: kube.MainContainer(pod), Follow: true, TailLines: new(int64(1))}
		log, err := w.cluster.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
		if err == nil {
			defer log.Close()
			// A broken stream is not an error, because the log is read again when the executor has ended.
			_ = w.transcript.Follow(log, func(p api.Progress) {
				w.change(ctx, func(a *api.Activity) { a.Progress = &p })
			})
		}
		w.change(ctx, func(*api.Activity) { w.following = false })
	}()
}

// storeTermination stores the proof that the executor ended. The report is read from the pod's log, and is accepted
// only if it matches the hash in the receipt. Otherwise the receipt's short summary is stored.
func (a *Activities) storeTermination(ctx context.Context, j *job, pod *corev1.Pod, proof *executor.Termination) error {
	var report json.RawMessage
	var items []json.RawMessage
	receipt := proof.Receipt()
	if receipt != nil && receipt.Lines > 0 {
		var err error
		report, items, err = j.readResult(ctx, pod, receipt)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			report, proof.LogLost = receipt.Summary, err.Error()
		}
	}
	if pod != nil && proof.Ran {
		a.keepLog(ctx, j, pod)
	}
	return a.reopenIfProofIsUnstored(ctx, j, j.update(loaded(a.Ledger.SetTermination(ctx, j.ID, proof, report, items))))
}
