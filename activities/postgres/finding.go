package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/kubemessage"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/stop"
)

// finding describes what a restore has left on the members' volumes.
type finding struct {
	// data says what the first member's data directory holds. It is empty if that is unknown.
	data     api.PostgresData
	systemID string
	// mayOverwrite is set if the executor was allowed to remove the old data.
	mayOverwrite bool
	// stale lists the standbys' PVCs that still hold the old database.
	stale []string
	undo  bool
}

// alone reports whether only the first member may start. A standby that took over with the data that an undo replaced would
// overwrite the old data, and no backup need have all of that.
func (f finding) alone() bool { return f.undo && len(f.stale) > 0 }

// objection returns why the members must not be started, or nil. claim is the first member's PVC.
func (f finding) objection(claim string) error {
	const mend = "delete those PVCs, so that the standbys clone the primary again"
	const unknown = "the executor's pod ended without a result, so it is unknown whether PVC %s has the old or the restored database; " +
		"whichever it has is complete, and the old data is not lost"
	stale := strings.Join(f.stale, ", ")
	switch {
	case f.alone():
		return api.NeedsAttention("the undo may have put the old data back on PVC %s, but the standbys still have the data that it "+
			"replaces, on %s; no data is lost. Resolve this operation, which starts only the first member, "+
			`run "drydock postgres undo" again, and then scale the StatefulSet up`, claim, stale)
	case f.undo && f.data == "":
		return api.NeedsAttention("the executor's pod ended without a result, so it is unknown whether the old data is back on PVC %s; "+
			`both databases are complete. Resolve this operation, and run "drydock postgres undo" again, which says if it is`, claim)
	case f.data == api.PostgresRemoved:
		return api.NeedsAttention("the old data on PVC %s was removed to make room, and the restore then failed, "+
			"so no database is there; resolve this operation, and restore again", claim)
	case f.data == "" && f.mayOverwrite:
		return api.NeedsAttention("the executor's pod ended without a result, and it may have removed the old data on PVC %s to make "+
			"room; resolve this operation, and restore again if the database does not start", claim)
	case f.data == "" && stale != "":
		return api.NeedsAttention(unknown+"; the standbys have the old one on %s. Resolve this operation and restore again, or first %s",
			claim, stale, mend)
	case f.data == "":
		// If the members started now, clients could write to the restored data while the restore is reported as failed.
		return api.NeedsAttention(unknown+`; after you resolve this operation, "drydock postgres discard TARGET --dry-run" lists its `+
			`copy as "old data" if the restored database is in place, and as a "leftover" if not`, claim)
	case f.data == api.PostgresRestored && stale != "":
		return api.NeedsAttention("PVC %s has the restored database, "+
			"but standbys still have the old one on %s and could take over as primary with it; %s", claim, stale, mend)
	}
	return nil
}

// find works out what the restore has left. It does not use the ledger, so it also serves "drydock recover --direct".
func (r *restore) find(ctx context.Context) (f finding, err error) {
	report := summary(r.op)
	f = finding{data: report.Data, systemID: report.SystemID, mayOverwrite: r.Options.Overwrite, undo: r.Options.Undo != nil}
	if f.data == "" {
		untouched, err := r.untouched(ctx)
		if err != nil {
			return f, err
		}
		if untouched {
			f.data = api.PostgresUnchanged
		}
	}
	if f.data == api.PostgresUnchanged || len(r.Standbys) == 0 {
		return f, nil
	}
	claims, err := listClaims(ctx, r.Cluster, r.Config.Namespace)
	if err != nil {
		return f, err
	}
	anchor, err := r.Cluster.CoreV1().ConfigMaps(r.Config.Namespace).Get(ctx, r.Scope.Name(), metav1.GetOptions{})
	if kube.IgnoreNotFound(err) != nil {
		return f, fmt.Errorf("reading ConfigMap %s/%s: %w", r.Config.Namespace, r.Scope.Name(), err)
	}
	emptied := strings.Fields(anchor.Annotations[annotationEmptied])
	f.stale = slices.DeleteFunc(slices.Clone(r.Standbys), func(name string) bool {
		return claims.named(name) == nil || slices.Contains(emptied, name)
	})
	return f, nil
}

// untouched reports whether an executor that left no result has certainly not changed the data directory.
func (r *restore) untouched(ctx context.Context) (bool, error) {
	proof := r.op.Termination
	if r.op.PodUID == "" || (proof != nil && !proof.Ran) {
		return true, nil
	}
	pods, err := r.Cluster.Pods(ctx, r.Scope)
	pod := kube.ByUID(pods, r.op.PodUID)
	if pod == nil || proof == nil || !remembered(pod) {
		return false, err
	}
	status := pod.Status.ContainerStatuses[0]
	if status.State.Waiting != nil && status.ContainerID == "" && status.LastTerminationState.Terminated == nil {
		return true, nil
	}
	// The log is complete only if the container runtime saw the process end. A node that crashed may have lost the last
	// lines.
	end := status.State.Terminated
	if end == nil || (end.Reason != "Error" && end.Reason != "OOMKilled") || end.ExitCode == 255 {
		return false, nil
	}
	log, err := r.Cluster.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: status.Name}).Stream(ctx)
	if err != nil {
		return false, ctx.Err()
	}
	defer log.Close()
	var phases []string
	err = new(executor.Transcript).Follow(log, func(p api.Progress) { phases = append(phases, p.Phase) })
	whole := err == nil && slices.Contains(phases, postgres.PhasePlan)
	return whole && !slices.Contains(phases, postgres.PhaseOverwrite) && !slices.Contains(phases, postgres.PhaseSwap), nil
}

// remembered reports whether a pod's status still tells what its containers did. A kubelet that rejects the pod after a
// restart erases that, and may later describe the containers as never started.
func remembered(pod *corev1.Pod) bool {
	return len(pod.Status.ContainerStatuses) > 0 && !kubemessage.RejectedByKubelet(pod.Status.Message)
}

// annotationEmptied lists the standbys' PVCs whose data has been set aside. It is on the restore's anchor, the
// ConfigMap that owns its Job.
const annotationEmptied = "drydock.io/emptied-claims"

// standby is the target of a child operation that sets one standby's data aside, while the parent restore keeps the
// members stopped.
type standby struct {
	*job
	stop.Stop
}

// Reopen records on the parent's anchor that this standby's data has been set aside. The parent looks for it there,
// because it must be able to end without the ledger.
func (s *standby) Reopen(ctx context.Context) error {
	if s.op.Termination != nil && s.op.Termination.Err(false) == nil {
		configs := s.Cluster.CoreV1().ConfigMaps(s.Config.Namespace)
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			anchor, err := configs.Get(ctx, kube.Name(s.Job.Parent), metav1.GetOptions{})
			if err != nil {
				return err
			}
			metav1.SetMetaDataAnnotation(&anchor.ObjectMeta, annotationEmptied, anchor.Annotations[annotationEmptied]+" "+s.Job.Claim)
			_, err = configs.Update(ctx, anchor, metav1.UpdateOptions{})
			return err
		})
		if kube.IgnoreNotFound(err) != nil {
			return fmt.Errorf("recording for operation %s that PVC %s was emptied: %w", s.Job.Parent, s.Job.Claim, err)
		}
	}
	return s.PutBack(ctx, s.op.Admission)
}
