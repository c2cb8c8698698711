package app

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

func (*Kind) reviewDelete(_ context.Context, _ string, r api.AppDeleteRequest) (activities.Review, error) {
	preview := api.AppPreviewRequest{Target: r.Target, AppSource: r.AppSource, Plan: r.Plan}
	return activities.Review{DryRun: preview, Read: func(dryRun *activities.Operation) (reviewed activities.Reviewed, err error) {
		report, err := activities.Succeeded[api.AppReport](dryRun)
		if err := cmp.Or(err, report.CheckConsent(r)); err != nil {
			return reviewed, err
		}
		r.Plan = dryRun.ID
		if reviewed.Request = r; report.Counts[api.AppPlanned] > 0 {
			reviewed.Summary = report.Summary() + "."
		}
		if report.NeedsCascade {
			reviewed.Summary += " Some are outside the app: " + report.Shares.Outside() + "."
		}
		reviewed.Notes, reviewed.Details = notes(report), details(report)
		return reviewed, nil
	}}, nil
}

func notes(report api.AppReport) (lines []string) {
	for _, v := range report.Volumes {
		fate := "keep"
		if v.Destroyed {
			fate = "DESTROY"
		}
		lines = append(lines, fmt.Sprintf("%s the data on volume %s (%s, PVC %s)", fate, v.Volume, v.Capacity, cmp.Or(v.Claim, "none")))
	}
	for _, crd := range report.CRDs {
		lines = append(lines, fmt.Sprintf("instances of %s: %d of this app, %s", crd.Name, crd.Own, cmp.Or(crd.Outside(), "none outside it")))
	}
	return lines
}

func details(report api.AppReport) (lines []string) {
	var others []string
	for _, item := range report.Objects {
		switch {
		case item.State != api.AppPlanned:
			others = append(others, strings.TrimSuffix(fmt.Sprintf("%s %s: %s", item.State, item, item.Reason), ": "))
		case item.Outside:
			lines = append(lines, fmt.Sprintf("delete %s, which is outside the app", item))
		default:
			lines = append(lines, "delete "+item.String())
		}
	}
	if lines = append(lines, others...); report.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more objects", report.Omitted))
	}
	return lines
}

// Release implements activities.Keeper. Inventories do not depend on the operations that recorded them.
func (k *Kind) Release(ctx context.Context, op *activities.Operation) (bool, error) {
	return true, grants(k.Ledger).Delete(ctx, op.ID)
}
