package activities

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/kube"
)

// job is an operation that runs a Job, bound to its target.
type job struct {
	*Operation
	cluster *kube.Cluster
	target  Target
	// transcript is what this attempt has read of the executor's result.
	transcript executor.Transcript
}

// source identifies the storage and the workload. The drain step records it, and later steps check that it has not
// changed.
type source struct {
	Storage  []kube.Fact `json:"storage"`
	Executor []kube.Fact `json:"executor"`
	// SELinuxLevel is that of the workload's pods. It is read before the drain step stops them.
	SELinuxLevel string `json:"seLinuxLevel,omitempty"`
	// Owners are the users and groups of those pods.
	Owners []string `json:"owners,omitempty"`
	// DrainedAt is when admission began to close. Earlier releases did not record it.
	DrainedAt time.Time `json:"drainedAt,omitzero"`
}

func (a *Activities) job(ctx context.Context, id string) (*job, error) {
	op, err := Load(ctx, a.Ledger, id)
	if err != nil {
		return nil, err
	}
	return a.bind(op)
}

func (a *Activities) bind(op *Operation) (*job, error) {
	kind, ok := a.Kinds[op.Kind]
	if !ok {
		return nil, api.Failed("this worker cannot run a Job for a target of kind %q; upgrade it", op.Kind)
	}
	target, err := kind.Operations().Bind(op)
	return &job{Operation: op, cluster: a.Cluster, target: target}, err
}

// update adopts the row that a write to the ledger returned, and passes that write's error on.
func (j *job) update(op *Operation, err error) error {
	if err == nil {
		j.Operation.Operation = op.Operation
	}
	return err
}

func (j *job) liveSource(ctx context.Context) (live source, pod corev1.PodTemplateSpec, err error) {
	if live.Storage, err = j.target.Storage(ctx); err != nil {
		return live, pod, err
	}
	pod, live.Executor, err = j.target.Executor(ctx)
	return live, pod, err
}

func (j *job) recordedSource() (recorded source, err error) {
	if err := json.Unmarshal(j.Source, &recorded); err != nil {
		return recorded, fmt.Errorf("reading the source of operation %s: %w", j.ID, err)
	}
	return recorded, nil
}

// rebuild builds the Job from the live workload. It refuses if the source differs from what the drain step recorded.
func (j *job) rebuild(ctx context.Context) (*batchv1.Job, error) {
	recorded, err := j.recordedSource()
	if err != nil {
		return nil, err
	}
	live, pod, err := j.liveSource(ctx)
	if err != nil {
		return nil, err
	}
	for _, change := range []string{kube.Changed(recorded.Storage, live.Storage), kube.Changed(recorded.Executor, live.Executor)} {
		if change != "" {
			return nil, api.Refused("the source of target %s changed during the operation: %s", j.Target, change)
		}
	}
	return kube.NewJob(j.Scope(), kube.WithSELinuxLevel(pod, recorded.SELinuxLevel)), nil
}

// certify waits until no other pod can write.
func (j *job) certify(ctx context.Context) error {
	if j.Plan.ReadOnly {
		return nil
	}
	check := func(ctx context.Context) error { return j.target.Certify(ctx, false) }
	err := Until(ctx, Remaining(ctx, j.Plan.Timeouts.Drain), check, j.writerWatches()...)
	if kube.IsWaiting(err) {
		return api.Refused("target %s did not drain within %s: %v", j.Target, j.Plan.Timeouts.Drain, err)
	}
	return err
}

func (j *job) writerWatches() []kube.Watch {
	return append(j.target.Watches(), kube.Watching(j.cluster.CoreV1().Pods(j.Plan.Namespace), metav1.ListOptions{}))
}

// grantedPod returns the one pod that was allowed to run, or nil if it does not exist.
func (j *job) grantedPod(ctx context.Context) (*corev1.Pod, error) {
	pods, err := j.cluster.Pods(ctx, j.Scope())
	return kube.ByUID(pods, j.PodUID), err
}

// usable takes the result of reading the anchor, the ConfigMap that records the operation in the cluster. It returns
// why the operation may take no further step, or nil.
func (j *job) usable(anchor *kube.Anchor, err error) error {
	switch {
	case err != nil:
		return err
	case anchor == nil:
		return api.Refused("the operation's record, ConfigMap %s/%s, was deleted", j.Plan.Namespace, j.Scope().Name())
	case anchor.Epoch != j.Epoch:
		return api.Refused("ConfigMap %s/%s is left from an earlier operation of this ID; choose another ID", j.Plan.Namespace, j.Scope().Name())
	case anchor.Revoked:
		return errRevoked
	}
	return nil
}

var errRevoked = api.Errorf(api.CauseCanceled, "the operation was ended directly in the cluster")
