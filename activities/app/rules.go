package app

import (
	"cmp"
	"context"
	"slices"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/policy"
)

func (k *Kind) reviewDelete(_ context.Context, _ string, r api.AppDeleteRequest) (activities.Review, error) {
	review := activities.Review{DryRun: r.Preview(), Read: func(dryRun *activities.Operation) (reviewed activities.Reviewed, err error) {
		report, err := activities.Succeeded[api.AppReport](dryRun)
		err = cmp.Or(err, report.CheckConsent(r))
		if err != nil {
			return reviewed, err
		}
		r.Plan = dryRun.ID
		reviewed.Request = r
		if report.Counts[api.AppPlanned] > 0 {
			reviewed.Summary = report.Summary() + "."
		}
		if report.NeedsCascade {
			reviewed.Summary += " Some are outside the app: " + report.Shares.Outside() + "."
		}
		reviewed.Notes, reviewed.Details = slices.Concat(report.VolumeLines(), report.CRDLines(), report.UndoLines()), report.ObjectLines()
		return reviewed, nil
	}}
	if caps := k.Rules.Of(KindName, r.Target).Limits.Caps; caps != (policy.Caps{}) {
		review.CheckLimits = activities.OnReport(func(report api.AppReport) error {
			return caps.Check(policy.Amount{Objects: int64(report.Counts[api.AppPlanned])})
		})
	}
	return review, nil
}

// Release keeps a deletion for as long as it can be undone. Inventories do not depend on the operations that recorded them.
func (k *Kind) Release(ctx context.Context, op *activities.Operation) (bool, error) {
	deletion, err := savedRecords(k.Ledger, op.Target).Find(ctx, op.ID)
	if err != nil || deletion != nil {
		return false, err
	}
	return true, grants(k.Ledger).Delete(ctx, op.ID)
}
