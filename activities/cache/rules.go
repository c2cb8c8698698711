package cache

import (
	"cmp"
	"context"
	"fmt"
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

// checkAge refuses a named entry that the scan found to be in recent use. One that was used since is kept in any case.
func checkAge(entry api.CacheEntry, node string, minAge api.Duration) error {
	if minAge > 0 && time.Since(entry.LastUsed) < minAge.Std() {
		return api.Refused("nothing was changed: entry %q on node %s was used at %s, and the target's limits.minAge spares it for %s",
			entry.Name, node, entry.LastUsed.Format(time.RFC3339), minAge)
	}
	return nil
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
		if err := cmp.Or(err, checkCaps(caps, report)); err != nil {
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
	return activities.Review{DryRun: dry, Always: caps != policy.Caps{}, Read: read}, nil
}

// reviewNode gives a node its parent's permission. planNode checks that the parent is running, and visits the node.
func (*NodeKind) reviewNode(_ context.Context, _ string, r api.CacheNodeRequest) (activities.Review, error) {
	return activities.Review{Parent: r.Parent}, nil
}
