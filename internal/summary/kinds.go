package summary

import (
	"fmt"

	"github.com/drydock-ops/drydock/api"
)

func init() {
	register(api.WorkflowCacheScan, func(r api.Result[api.CacheFigures]) (string, *api.Effect) {
		return fmt.Sprintf("Found %s, with %s.", counted(r.Report.Found.Entries, "entry"), size(r.Report.Found.Bytes)), nil
	})
	register(api.WorkflowCacheClean, describeCleaning)
	register(api.WorkflowCacheNode, describeCleaning)
	register(api.WorkflowAppPreview, describeAppDeletion)
	register(api.WorkflowAppDelete, describeAppDeletion)
	register(api.WorkflowAppUndo, func(r api.Result[api.AppUndoReport]) (string, *api.Effect) {
		if r.Report.DryRun {
			return "The deletion can be undone, and nothing was changed.", nil
		}
		return fmt.Sprintf("Brought back %s.", countedOrNothing(int64(r.Report.Counts[api.AppRestored]), "object")), nil
	})
	register(api.WorkflowAppPurge, describeAppPurge)
	register(api.WorkflowPostgresRestore, describeRestore)
	register(api.WorkflowPostgresDiscard, func(r api.Result[api.PostgresDiscardReport]) (string, *api.Effect) {
		return freeing(r.Report.DryRun, countedOrNothing(int64(len(r.Report.Copies)), "data directory"), r.Report.Removed.Bytes, 0)
	})
	register(api.WorkflowMemberRetire, describeRetirement)
}

func describeCleaning(r api.Result[api.CacheFigures]) (string, *api.Effect) {
	what := nothing
	if r.Report.Removed.Entries > 0 {
		what = r.Report.Removal()
	}
	return freeing(r.Report.DryRun, what, r.Report.Removed.Bytes, 0)
}

func describeAppDeletion(r api.Result[api.AppReport]) (string, *api.Effect) {
	if r.Report.DryRun {
		return fmt.Sprintf("Would delete %s.", countedOrNothing(int64(r.Report.Counts[api.AppPlanned]), "object")), nil
	}
	objects := countedOrNothing(int64(r.Report.Removed.Objects), "object")
	return fmt.Sprintf("Deleted %s.", objects), &api.Effect{Removed: objects}
}

func describeAppPurge(r api.Result[api.AppPurgeReport]) (string, *api.Effect) {
	var volumes int64
	for _, v := range r.Report.Volumes {
		if v.Destroyed {
			volumes++
		}
	}
	what := counted(int64(r.Report.Objects), "saved object")
	if volumes > 0 {
		what += " and " + counted(volumes, "volume")
	}
	if r.Report.DryRun {
		return fmt.Sprintf("Would purge %s.", what), nil
	}
	return fmt.Sprintf("Purged %s.", what), &api.Effect{Removed: what}
}

func describeRestore(r api.Result[api.PostgresRestoreReport]) (string, *api.Effect) {
	switch {
	case r.Report.DryRun:
		return "The restore can go ahead, and nothing was changed.", nil
	case r.Report.Drill:
		return "The drill passed, and its copy was discarded.", nil
	}
	return fmt.Sprintf("Target %s has the restored data.", r.Target), nil
}

func describeRetirement(r api.Result[api.MemberReport]) (string, *api.Effect) {
	switch {
	case r.Report.DryRun:
		return "", nil
	case r.Report.ClaimDeleted:
		return "Emptied the member, and deleted its PVC.", &api.Effect{Removed: "1 PVC"}
	case r.Report.Released:
		return "Released the member's pod, and deleted no PVC.", nil
	}
	return "", nil
}
