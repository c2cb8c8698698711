package postgres

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/api"
)

// DiscardOptions are the input of Discard.
type DiscardOptions struct {
	Place
	DryRun bool `json:"dryRun,omitempty"`
	// Operations, if any, are the only restores whose copies go.
	Operations []string `json:"operations,omitempty"`
}

// Discard removes copies from beside a data directory, whose server may be running.
func Discard(ctx context.Context, root string, o DiscardOptions) (api.PostgresDiscardReport, error) {
	report := api.PostgresDiscardReport{DryRun: o.DryRun, Copies: []api.PostgresCopy{}, Warnings: []api.Warning{}}
	v, err := openVolume(root, o.Place)
	if err != nil {
		return report, err
	}
	slots, strangers, err := v.slots()
	if err != nil {
		return report, err
	}
	report.Warnings = append(report.Warnings, strangers...)
	for _, s := range slots {
		if len(o.Operations) > 0 && !slices.Contains(o.Operations, s.Operation) {
			continue
		}
		found := s.describe()
		if err = ctx.Err(); err == nil && !o.DryRun {
			err = s.remove()
		}
		if err != nil {
			return report, err
		}
		report.Copies = append(report.Copies, found)
		report.Removed.Bytes += found.Bytes
	}
	return report, nil
}

// StandbyOptions are the input of EmptyStandby.
type StandbyOptions struct {
	Operation string `json:"operation"`
	Place
	// NeededBytes is the size of the clone to come.
	NeededBytes int64     `json:"neededBytes"`
	Overwrite   bool      `json:"overwrite,omitempty"`
	Until       time.Time `json:"until,omitzero"`
}

// EmptyStandby sets a stopped standby's data aside, so that it is cloned from the restored primary. Its
// own data is ahead of the restored point: it could not follow, and could win an election.
func EmptyStandby(root string, o StandbyOptions) (report api.PostgresRestoreReport, err error) {
	report = api.PostgresRestoreReport{Warnings: []api.Warning{}}
	v, err := openVolume(root, o.Place)
	if err != nil || empty(v.data) {
		return report, err
	}
	s, err := v.newSlot(o.Operation)
	if err != nil {
		return report, err
	}
	if swapped, err := s.swap(o.Until, func() {}); !swapped {
		return report, errors.Join(err, s.remove())
	} else if err != nil {
		return report, err
	}
	if free, err := v.free(); err == nil && free < o.NeededBytes && o.Overwrite {
		report.Overwrites = true
		return report, errors.Join(s.remove(), v.wal.clear())
	}
	err = s.takeWAL()
	report.Kept = []api.PostgresCopy{s.describe()}
	return report, err
}

// NoRoom is the refusal of a volume that cannot hold both copies.
func NoRoom(claim string, needed, free int64) error {
	return api.Refused(`claim %s has %s free, and the restored copy needs %s beside the old data; enlarge it, run "drydock postgres discard", `+
		`or pass --overwrite to remove the old data first`, claim, bytesText(free), bytesText(needed))
}

func bytesText(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
