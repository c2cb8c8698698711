package registry

import (
	"context"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
)

var _ activities.Measurer = (*Kind)(nil)

// Measure asks the registry's gates. Diagnose reports whatever keeps the workload from being read.
func (k *Kind) Measure(ctx context.Context, target string) api.VolumeSpace {
	return k.workload(spec{Config: k.Targets[target], Gateless: true}).Space(ctx)
}
