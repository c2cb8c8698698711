package activities

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/api"
)

// Measurer is a kind whose targets each keep their data on one volume.
type Measurer interface {
	// Measure returns the volume's space now, without running a Job. It returns the zero value if it cannot tell.
	Measure(ctx context.Context, target string) api.VolumeSpace
}

// targetVolume returns no finding if the volume was never measured, as a bucket never is.
func (a *Activities) targetVolume(ctx context.Context, target api.Target) []api.Finding {
	kind, ok := a.Kinds[target.Kind].(Measurer)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	check := "volume of " + target.Name
	remedy := fmt.Sprintf(`"drydock registry usage %[1]s" measures it and shows where the space is, and `+
		`"drydock registry gc %[1]s --free 20%%" frees some`, target.Name)
	if space := kind.Measure(ctx, target.Name); space.CapacityBytes > 0 {
		return []api.Finding{volumeFinding(check, space, "", remedy)}
	}
	// An error of the ledger is a finding of its own.
	op, err := a.Ledger.LastMeasured(ctx, target.Name)
	if err != nil || op == nil || op.Termination.Receipt() == nil {
		return nil
	}
	space := api.VolumeSpace{CapacityBytes: op.Termination.Receipt().CapacityBytes, FreeBytes: *op.Status.FreeBytesAfter}
	if space.CapacityBytes == 0 {
		return nil
	}
	return []api.Finding{volumeFinding(check, space, " at "+op.Status.FinishedAt.Format(time.RFC3339), remedy)}
}

// volumeFinding calls a volume full if less than 5% of it is free, unless that is still plenty.
func volumeFinding(check string, space api.VolumeSpace, when, remedy string) api.Finding {
	const plenty = 10 << 30
	text := fmt.Sprintf("%d%% full%s, with %s free of %s", 100*(space.CapacityBytes-space.FreeBytes)/space.CapacityBytes, when,
		humanize.IBytes(uint64(space.FreeBytes)), humanize.IBytes(uint64(space.CapacityBytes)))
	if space.FreeBytes < min(space.CapacityBytes/20, plenty) {
		return api.Finding{Check: check, Problem: text, Remedy: remedy}
	}
	return api.Finding{Check: check, Detail: text}
}
