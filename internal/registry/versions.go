package registry

import (
	"fmt"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// versioned is a store that may keep the old versions of what is deleted.
type versioned interface {
	// KeepsVersions reports what the latest Scan found.
	KeepsVersions() bool
}

func keepsVersions(s store.Store) bool {
	v, ok := s.(versioned)
	return ok && v.KeepsVersions()
}

// discountVersions corrects a report, so that it does not count bytes as freed that the store still holds.
func discountVersions(s store.Store, report *api.RegistryGCReport) {
	if !keepsVersions(s) || report.Removed.Bytes == 0 {
		return
	}
	note := fmt.Sprintf("Up to %s of garbage stays in the bucket as old versions, until its lifecycle rules expire them. %s",
		size(report.Removed.Bytes), report.Note)
	report.Note, report.Removed.Bytes = strings.TrimSpace(note), 0
	if report.Undo != nil {
		report.Undo.PurgedBytes = 0
	}
}
