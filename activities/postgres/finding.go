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
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/stop"
)

// finding is what a restore has left on the volumes.
type finding struct {
	// data is empty if it is unknown.
	data     api.PostgresData
	systemID string
	// mayOverwrite is set if the executor was allowed to remove the old data.
	mayOverwrite bool
	// stale are the standbys' claims that still hold the old database.
	stale []string
}

// objection says why the members must not start, or is nil.
func (f finding) objection(claim string) error {
	const mend = `delete those claims, so that their members are cloned afresh`
	const unknown = "the executor left no word of whether claim %s has the old or the restored database; either is whole, and the old one is not lost"
	switch stale := strings.Join(f.stale, ", "); {
	case f.data == api.PostgresRemoved:
		return api.NeedsAttention("the old data on claim %s was removed to make room, and the restore then failed, so no database is there; resolve this operation, and restore again", claim)
	case f.data == "" && f.mayOverwrite:
		return api.NeedsAttention("the executor left no word, and may have removed the old data on claim %s to make room; resolve this operation, and restore again if the database does not start", claim)
	case f.data == "" && stale != "":
		return api.NeedsAttention(unknown+"; the standbys have the old one on %s. Resolve this operation and restore again, or first %s", claim, stale, mend)
	case f.data == "":
		// Starting it would let clients write to restored data while they are told that the restore failed.
		return api.NeedsAttention(unknown+`; once this operation is resolved, "drydock postgres discard --dry-run" shows its copy as old data if the swap took place, and else as a leftover`, claim)
	case f.data == api.PostgresRestored && stale != "":
		return api.NeedsAttention("claim %s has the restored database, but standbys still have the old one on %s and could take over with it; %s", claim, stale, mend)
	}
	return nil
}

func (r *restore) find(ctx context.Context) (f finding, err error) {
	report := summary(r.op)
	f = finding{data: report.Data, systemID: report.SystemID, mayOverwrite: r.Options.Overwrite}
	if f.data == "" {
		if untouched, err := r.untouched(ctx); err != nil {
			return f, err
		} else if untouched {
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
	f.stale = slices.DeleteFunc(slices.Clone(r.Standbys), func(name string) bool { return claims.named(name) == nil || slices.Contains(emptied, name) })
	return f, nil
}

// untouched reports whether an executor without a receipt certainly did not get to the data directory.
func (r *restore) untouched(ctx context.Context) (bool, error) {
	proof := r.op.Termination
	if r.op.PodUID == "" || (proof != nil && !proof.Ran) {
		return true, nil
	}
	pods, err := r.Cluster.Pods(ctx, r.Scope)
	pod := kube.ByUID(pods, r.op.PodUID)
	if pod == nil || proof == nil || len(pod.Status.ContainerStatuses) == 0 {
		return false, err
	}
	status := pod.Status.ContainerStatuses[0]
	if status.State.Waiting != nil && status.ContainerID == "" && status.LastTerminationState.Terminated == nil {
		return true, nil
	}
	// Only where the runtime saw the process end is its log whole. A node that crashed may have lost the last lines.
	if end := status.State.Terminated; end == nil || (end.Reason != "Error" && end.Reason != "OOMKilled") || end.ExitCode == 255 {
		return false, nil
	}
	log, err := r.Cluster.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: status.Name}).Stream(ctx)
	if err != nil {
		return false, ctx.Err()
	}
	defer log.Close()
	var phases []string
	err = executor.Follow(log, func(p api.Progress) { phases = append(phases, p.Phase) })
	whole := err == nil && slices.Contains(phases, postgres.PhasePlan)
	return whole && !slices.Contains(phases, postgres.PhaseOverwrite) && !slices.Contains(phases, postgres.PhaseSwap), nil
}

// annotationEmptied, on a restore's anchor, lists the standbys' claims whose data has been set aside.
const annotationEmptied = "drydock.io/emptied-claims"

// standby is one standby's volume, while its parent keeps the members stopped.
type standby struct {
	*job
	stop.Stop
}

// Reopen tells the parent, whose own Reopen cannot ask the ledger.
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
			return fmt.Errorf("telling operation %s: %w", s.Job.Parent, err)
		}
	}
	return s.PutBack(ctx, s.op.Admission)
}
