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
	// Operations, if set, limits the discard to the copies that these restores left.
	Operations []string `json:"operations,omitempty"`
}

// NewDiscardReport returns the report of a discard that has found nothing yet.
func NewDiscardReport(dryRun bool) api.PostgresDiscardReport {
	return api.PostgresDiscardReport{DryRun: dryRun, Copies: []api.PostgresCopy{}, Warnings: []api.Warning{}}
}

// Discard removes the copies that restores have left beside a data directory. The database may be running.
func Discard(ctx context.Context, root string, o DiscardOptions) (api.PostgresDiscardReport, error) {
	report := NewDiscardReport(o.DryRun)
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
		err = ctx.Err()
		if err == nil && !o.DryRun {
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
	// NeededBytes is the room that the standby will need to clone the restored primary.
	NeededBytes int64     `json:"neededBytes"`
	Overwrite   bool      `json:"overwrite,omitempty"`
	Until       time.Time `json:"until,omitzero"`
	// PutBack is set in an undo. It is the copy of the old data of the operation Undoes that the first member now runs on.
	PutBack *api.PostgresOldData `json:"putBack,omitempty"`
	Undoes  string               `json:"undoes,omitempty"`
}

// EmptyStandby sets a stopped standby's data aside, so that the standby clones the restored primary. Its old data is
// ahead of the restored point, so it could not follow the primary, and it could win a leader election.
func EmptyStandby(root string, o StandbyOptions) (report api.PostgresRestoreReport, err error) {
	report = api.PostgresRestoreReport{Warnings: []api.Warning{}}
	v, err := openVolume(root, o.Place)
	if err != nil {
		return report, err
	}
	if err := v.dropSuperseded(o); err != nil || empty(v.data) {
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

// NoRoom returns the refusal for a PVC that cannot hold both the old and the restored data.
func NoRoom(claim string, needed, free int64) error {
	return api.Refused(`PVC %s has %s free, and the restored copy needs %s beside the old data; `+
		`enlarge the PVC, remove earlier copies with "drydock postgres discard TARGET", `+
		`or pass --overwrite to remove the old data first`, claim, bytesText(free), bytesText(needed))
}

func bytesText(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
