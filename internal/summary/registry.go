package summary

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
)

func init() {
	register(api.WorkflowRegistryGC, func(r api.Result[api.RegistryGCReport]) (string, *api.Effect) {
		return removal(r.Report.DryRun, r.Report.Removed, r.Report.Undo)
	})
	register(api.WorkflowRegistryCheck, func(r api.Result[api.RegistryCheckReport]) (string, *api.Effect) {
		return fmt.Sprintf("Checked %s, and found %d broken.", counted(r.Report.Tags, "tag"), r.Report.Broken), nil
	})
	register(api.WorkflowRegistryUsage, func(r api.Result[api.RegistryUsageReport]) (string, *api.Effect) {
		return fmt.Sprintf("The registry holds %s.", size(r.Report.Totals.Bytes)), nil
	})
	register(api.WorkflowRegistryUndo, describeUndo)
}

// removal describes what was removed from a registry.
func removal(dryRun bool, removed api.Removed, undo *api.UndoSpace) (string, *api.Effect) {
	return freeing(dryRun, Things(removed), removed.Bytes, cmp.Or(undo, &api.UndoSpace{}).SetAsideBytes)
}

func describeUndo(result api.Result[api.RegistryUndoReport]) (string, *api.Effect) {
	r := result.Report
	switch {
	case r.List:
		return "Listed what can be put back, and changed nothing.", nil
	case r.DryRun:
		return fmt.Sprintf("Would put back %s.", Things(r.Restored)), nil
	}
	return fmt.Sprintf("Put back %s.", Things(r.Restored)), nil
}

// Things describes the counts that are not zero, as in "2 tags and 5 blobs".
func Things(r api.Removed) string {
	var parts []string
	for _, part := range []struct {
		count int64
		noun  string
	}{{r.Tags, "tag"}, {r.Manifests, "manifest"}, {r.Blobs, "blob"}, {r.Uploads, "upload"}, {r.Repositories, "repository"}} {
		if part.count > 0 {
			parts = append(parts, counted(part.count, part.noun))
		}
	}
	return cmp.Or(english.WordSeries(parts, "and"), nothing)
}
