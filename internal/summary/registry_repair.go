package summary

import (
	"fmt"

	"github.com/drydock-ops/drydock/api"
)

func init() {
	register(api.WorkflowRegistryRepair, func(result api.Result[api.RegistryRepairReport]) (string, *api.Effect) {
		r := result.Report
		switch {
		case r.Broken == 0:
			return fmt.Sprintf("Checked %s, and found none broken.", counted(r.Tags, "tag")), nil
		case r.DryRun:
			return fmt.Sprintf("Would heal %d of %s.", r.Broken-r.StillBroken, counted(r.Broken, "broken tag")), nil
		}
		return fmt.Sprintf("Healed %d of %s.", r.Broken-r.StillBroken, counted(r.Broken, "broken tag")), nil
	})
}
