package cache

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/policy"
)

// withMinAge returns a clean that spares the entries used within the target's minimum age. Entries that a request names
// are checked by checkAge instead.
func withMinAge(r api.CacheCleanRequest, minAge api.Duration) api.CacheCleanRequest {
	if r.UnusedFor == nil && len(r.Entries) == 0 && minAge > 0 {
		r.UnusedFor = &minAge
	}
	return r
}

// checkAge refuses named entries that the scan found to be in recent use. One that was used since is kept in any case.
func checkAge(named []api.CacheEntry, minAge api.Duration) error {
	young := slices.DeleteFunc(named, func(e api.CacheEntry) bool { return minAge == 0 || time.Since(e.LastUsed) >= minAge.Std() })
	if len(young) == 0 {
		return nil
	}
	// The latest use is named, because that entry is the last to come of age while an override waits for its grant.
	entry := slices.MaxFunc(young, func(a, b api.CacheEntry) int { return a.LastUsed.Compare(b.LastUsed) })
	return policy.Exceeds("minAge", "", "entry %q on node %s was used at %s, and the target's limits.minAge spares it for %s",
		entry.Name, entry.Source.Node, entry.LastUsed.Format(time.RFC3339), minAge)
}

// minAge returns the minimum age that applies to a clean, or refuses one that asks for less. That includes a clean whose plan
// was made with less, as anybody's dry run can be by asking for an override.
func (k *Kind) minAge(ctx context.Context, r api.CacheCleanRequest) (api.Duration, error) {
	if r.Plan != "" {
		dryRun, err := loadSaved(ctx, k.Env.Ledger, r)
		if err != nil {
			return 0, err
		}
		if lifted := dryRun.Plan.Override; len(lifted.Rules()) > 0 {
			return 0, policy.Excuse(ctx, policy.Breach("", lifted.Lifts...))
		}
	}
	minAge := k.Env.Rules.Of(KindName, r.Target).Limits.MinAge
	return minAge, policy.Excuse(ctx, policy.AtLeast("unusedFor (--unused-for)", r.UnusedFor, "minAge", minAge))
}

func checkCaps(caps policy.Caps, report api.CacheReport) error {
	return caps.Check(policy.Amount{Entries: report.Removed.Entries, Bytes: report.Removed.Bytes})
}

// reviewClean always asks for a dry run if the target has caps, because they count all nodes together.
func (k *Kind) reviewClean(ctx context.Context, _ string, r api.CacheCleanRequest) (activities.Review, error) {
	if r.DryRun {
		return activities.Review{}, nil
	}
	dry, caps := r, k.Env.Rules.Of(KindName, r.Target).Limits.Caps
	dry.DryRun = true
	read := func(dryRun *activities.Operation) (reviewed activities.Reviewed, err error) {
		report, err := activities.Succeeded[api.CacheReport](dryRun)
		if err != nil && dryRun.Snapshot != nil && dryRun.Outcome != api.OutcomeCanceled {
			// If the dry run failed on some nodes, the others are still cleaned.
			partial, unread := activities.ReportOf[api.CacheReport](dryRun)
			if unread == nil && partial.Removed.Entries > 0 {
				report, err = partial, nil
			}
		}
		if err != nil {
			return reviewed, err
		}
		// A request that names entries is kept as it is, because it must remove all of them or none.
		reviewed.Request = r
		if len(r.Entries) == 0 {
			reviewed.Request = api.CacheCleanRequest{Target: r.Target, Plan: dryRun.ID}
		}
		if removed := report.Removed; removed != (api.CacheAmount{}) {
			what := strings.Replace(report.Removal(), " entr", " cache entr", 1)
			reviewed.Summary = fmt.Sprintf("Remove %s, and free %s.", what, humanize.IBytes(uint64(removed.Bytes)))
		}
		for _, problem := range report.Problems {
			reviewed.Notes = append(reviewed.Notes, "node "+problem.Node+": "+problem.Message)
		}
		page, err := ledger.Items[api.CacheEntry](k.Env.Ledger, dryRun.ID).Page(ctx, "")
		for _, e := range page.Items {
			if e.Trimmed {
				e.Name = "the old files of " + e.Name
			}
			reviewed.Details = append(reviewed.Details,
				fmt.Sprintf("%s on node %s, %s, last used %s",
					e.Name, e.Source.Node, humanize.IBytes(uint64(e.Bytes)), e.LastUsed.Format(time.DateOnly)))
		}
		return reviewed, err
	}
	review := activities.Review{DryRun: dry, Read: read}
	if caps != (policy.Caps{}) {
		review.Always, review.CheckLimits = true, activities.OnReport(func(report api.CacheReport) error { return checkCaps(caps, report) })
	}
	return review, nil
}

// reviewNode gives a node its parent's permission. planNode checks that the parent is running, and visits the node.
func (*NodeKind) reviewNode(_ context.Context, _ string, r api.CacheNodeRequest) (activities.Review, error) {
	return activities.Review{Parent: r.Parent}, nil
}
