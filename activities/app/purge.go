package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/internal/kubemessage"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

func (k *Kind) planPurge(_ context.Context, r api.AppPurgeRequest) (activities.Plan[Config, api.AppPurgeReport], error) {
	s, err := k.snapshot(r.Target, "")
	s.Queue = r.Expired
	if r.DryRun {
		s.Locks, s.ReadOnly = nil, true
	}
	report := api.AppPurgeReport{DryRun: r.DryRun, Operation: r.Operation, Volumes: []api.AppVolume{}, Warnings: []api.Warning{}}
	return activities.Plan[Config, api.AppPurgeReport]{Snapshot: s.Snapshot, Spec: s.Spec, Report: report}, err
}

// reviewPurge lets the timer act on the deletion's permission. Anyone can claim to be the timer, so AppPurgeSaved checks that
// the window has ended.
func (*Kind) reviewPurge(_ context.Context, _ string, r api.AppPurgeRequest) (activities.Review, error) {
	switch {
	case r.DryRun:
		return activities.Review{}, nil
	case r.Expired:
		return activities.Review{Parent: r.Operation}, nil
	}
	dry := r
	dry.DryRun = true
	return activities.Review{DryRun: dry, Read: func(dryRun *activities.Operation) (activities.Reviewed, error) {
		report, err := activities.Succeeded[api.AppPurgeReport](dryRun)
		return activities.Reviewed{Request: r, Summary: report.Summary() + ".", Notes: report.VolumeLines()}, err
	}}, nil
}

// purge is the state of one attempt to purge what a deletion has kept.
type purge struct {
	env     activities.Env
	op      *activities.Operation
	request api.AppPurgeRequest
	report  api.AppPurgeReport
}

// AppPurgeSaved ends a deletion's undo window. It gives up the held volumes, and then removes the saved objects.
func (a *Activities) AppPurgeSaved(ctx context.Context, id string) error {
	op, err := loadActive(ctx, a.Env.Ledger, id)
	if err != nil {
		return err
	}
	request, requestErr := activities.RequestOf[api.AppPurgeRequest](op)
	report, reportErr := activities.ReportOf[api.AppPurgeReport](op)
	deletion, findErr := savedRecords(a.Env.Ledger, op.Target).Find(ctx, request.Operation)
	if err := errors.Join(requestErr, reportErr, findErr); err != nil {
		return err
	}
	if deletion == nil && !report.Until.IsZero() {
		return nil // An earlier attempt has finished.
	}
	p := &purge{env: a.Env, op: op, request: request, report: report}
	if err := p.check(ctx, deletion); err != nil {
		return err
	}
	err = p.run(ctx, *deletion)
	if kube.Rejected(err) {
		return api.Failed("%v; fix the cause, and run drydock app purge %s --operation %s", err, op.Target, api.ShellWord(request.Operation))
	}
	return err
}

func (p *purge) check(ctx context.Context, deletion *api.AppSaved) error {
	// This allows for a difference between the worker's clock and Temporal's, which runs the timer.
	const skew = 5 * time.Second
	switch {
	case deletion == nil:
		return p.unknown(ctx)
	case !p.request.Expired, deletion.State == api.AppSavedPurging:
		return nil
	case deletion.State == api.AppSavedUndoing:
		return api.Refused("nothing was changed: an undo of deletion %s has begun", deletion.Operation)
	case time.Until(deletion.Until) > skew:
		return api.Refused("nothing was changed: the undo window of deletion %s is open until %s",
			deletion.Operation, deletion.Until.Format(time.RFC3339))
	}
	return nil
}

func (p *purge) unknown(ctx context.Context) error {
	deletions, err := savedDeletions(ctx, p.env.Ledger, p.op.Target)
	var ids []string
	for _, deletion := range deletions {
		ids = append(ids, deletion.Operation)
	}
	return cmp.Or(err, api.Refused("nothing was changed: nothing is kept of a deletion %s of app %s; those that can be purged are: %s",
		p.request.Operation, p.op.Target, cmp.Or(app.Some(ids), "none")))
}

func (p *purge) run(ctx context.Context, deletion api.AppSaved) error {
	if !p.request.DryRun {
		if err := takeSaved(ctx, p.env.Ledger, p.op, deletion.Operation, api.AppSavedPurging); err != nil {
			return err
		}
	}
	volumes, err := p.env.Cluster.CoreV1().PersistentVolumes().List(ctx, saved.Selector(deletion.Operation))
	if err != nil {
		return fmt.Errorf("listing the held volumes: %w", err)
	}
	p.report.Until, p.report.Objects = deletion.Until, 0
	for _, batch := range deletion.Batches {
		p.report.Objects += batch.Objects
	}
	for _, volume := range volumes.Items {
		if err := p.endHold(ctx, &volume); err != nil {
			return err
		}
	}
	if err := p.write(ctx); err != nil || p.request.DryRun {
		return err
	}
	return forgetSaved(ctx, p.env, deletion)
}

// endHold reports a volume before it changes it, because a later attempt does not find a volume that has lost its marks.
// It leaves the destruction to the volume's provisioner: deleting only the PersistentVolume would leak the storage.
func (p *purge) endHold(ctx context.Context, volume *corev1.PersistentVolume) error {
	end := saved.EndOf(volume, p.request.Operation)
	p.note(volume, end)
	if p.request.DryRun {
		return nil
	}
	if err := p.write(ctx); err != nil {
		return err
	}
	core := p.env.Cluster.CoreV1()
	if err := saved.Lift(ctx, core, volume, end.Policy); err != nil || !end.DeleteObject {
		return kube.IgnoreNotFound(err)
	}
	err := core.PersistentVolumes().Delete(ctx, volume.Name, *metav1.NewPreconditionDeleteOptions(string(volume.UID)))
	if kubemessage.OtherUID(err) {
		return nil
	}
	return kube.IgnoreNotFound(err)
}

func (p *purge) note(volume *corev1.PersistentVolume, end saved.End) {
	path := "PersistentVolume " + volume.Name
	p.report.Volumes = slices.DeleteFunc(p.report.Volumes, func(v api.AppVolume) bool { return v.Volume == volume.Name })
	p.report.Warnings = slices.DeleteFunc(p.report.Warnings, func(w api.Warning) bool { return w.Path == path })
	if len(p.report.Volumes) == api.MaxAppListed {
		return
	}
	v := api.AppVolume{
		Volume: volume.Name, Capacity: volume.Spec.Capacity.Storage().String(), ReclaimPolicy: string(end.Policy), Destroyed: end.Destroys,
	}
	if claim := volume.Spec.ClaimRef; claim != nil {
		v.Claim = claim.Namespace + "/" + claim.Name
	}
	p.report.Volumes = append(p.report.Volumes, v)
	if end.Spared != "" {
		p.report.Warnings = append(p.report.Warnings, api.Warning{Path: path, Message: "it is not deleted, because " + end.Spared})
	}
}

// write saves the report, and fails if the operation has been canceled or has ended.
func (p *purge) write(ctx context.Context) error {
	return whileActive(ctx, p.env.Ledger, p.op.ID, func(l *ledger.Ledger) error { return activities.SetReport(ctx, l, p.op.ID, p.report) })
}
