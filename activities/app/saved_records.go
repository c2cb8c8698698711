package app

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	kubeapp "github.com/drydock-ops/drydock/kube/app"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

// savedRecords says where an app's deletions have saved their objects, by the deletion's ID. Only an operation that has
// locked the app writes to it.
func savedRecords(l *ledger.Ledger, appName string) ledger.Collection[api.AppSaved] {
	return ledger.NewCollection[api.AppSaved](l, "app-saved/"+appName)
}

func putSaved(ctx context.Context, l *ledger.Ledger, deletion api.AppSaved) error {
	return savedRecords(l, deletion.Target).Put(ctx, ledger.Record[api.AppSaved]{Name: deletion.Operation, Value: deletion})
}

// savedDeletions returns the deletions of an app that have been neither undone nor purged, newest first.
func savedDeletions(ctx context.Context, l *ledger.Ledger, appName string) ([]api.AppSaved, error) {
	deletions, err := savedRecords(l, appName).Values(ctx)
	slices.SortFunc(deletions, func(a, b api.AppSaved) int { return b.At.Compare(a.At) })
	return slices.DeleteFunc(deletions, func(d api.AppSaved) bool { return len(d.Batches) == 0 }), err
}

// takeSaved gives what a deletion has saved to the operation op, which must have locked the app, for an undo or a purge.
// The state outlasts the lock, so an undo that was killed still stops the timer, and a purge that was killed still
// excludes an undo.
func takeSaved(ctx context.Context, l *ledger.Ledger, op *activities.Operation, deletion string, state api.AppSavedState) error {
	return whileActive(ctx, l, op.ID, func(l *ledger.Ledger) error {
		record, err := savedRecords(l, op.Target).Find(ctx, deletion)
		switch {
		case err != nil:
			return err
		case record == nil:
			return api.Refused("nothing was changed: nothing is kept of deletion %s any more", deletion)
		case record.State == api.AppSavedPurging && state != api.AppSavedPurging:
			return api.Refused("nothing was changed: the undo window of deletion %s has ended, and its purge has begun", deletion)
		}
		record.State = state
		return putSaved(ctx, l, *record)
	})
}

// forgetSaved deletes a deletion's Secrets, and then what the ledger has of them. No volume may be held for it any more.
func forgetSaved(ctx context.Context, env activities.Env, deletion api.AppSaved) error {
	err := saved.Remove(ctx, env.Cluster.CoreV1(), deletion)
	if apierrors.IsForbidden(err) && kubeapp.NamespaceGone(ctx, env.Cluster, deletion.Namespace) {
		err = nil
	}
	if err != nil {
		return err
	}
	if err := droppedRows(env.Ledger, deletion.Operation).Clear(ctx); err != nil {
		return err
	}
	return savedRecords(env.Ledger, deletion.Target).Delete(ctx, deletion.Operation)
}
