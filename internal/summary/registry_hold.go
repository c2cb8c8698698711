package summary

import (
	"fmt"
	"time"

	"github.com/drydock-ops/drydock/api"
)

func init() {
	register(api.WorkflowRegistryHold, func(r api.Result[api.RegistryHoldReport]) (string, *api.Effect) {
		if len(r.Report.Holds) == 0 {
			return "", nil
		}
		return "The image is held until " + r.Report.Holds[0].Until.Format(time.RFC3339) + ".", nil
	})
	register(api.WorkflowRegistryHolds, func(r api.Result[api.RegistryHoldReport]) (string, *api.Effect) {
		return fmt.Sprintf("The registry has %s.", counted(int64(len(r.Report.Holds))+r.Report.HoldsOmitted, "hold")), nil
	})
	register(api.WorkflowRegistryRelease, func(r api.Result[api.RegistryHoldReport]) (string, *api.Effect) {
		if r.Report.DryRun {
			return "Would end 1 hold.", nil
		}
		return "Ended 1 hold.", nil
	})
	register(api.WorkflowRegistryWhy, func(r api.Result[api.RegistryWhyReport]) (string, *api.Effect) {
		return verdicts[r.Report.Verdict], nil
	})
}

var verdicts = map[api.Verdict]string{
	api.VerdictStays:    "The image is in the registry, and stays.",
	api.VerdictGoes:     "The image is in the registry, but the next collection removes it.",
	api.VerdictSetAside: "The image was removed, and an undo can bring it back.",
	api.VerdictRemoved:  "The image was removed, and no undo can bring it back.",
	api.VerdictNotFound: "The image is not in the registry, and there is no record of its removal.",
}
