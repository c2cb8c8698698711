package activities

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
)

// LoadSpec reads an operation from the ledger, with the Spec that its plan function returned.
func LoadSpec[Spec any](ctx context.Context, l *ledger.Ledger, id string) (op *Operation, spec Spec, err error) {
	op, err = Load(ctx, l, id)
	if err == nil {
		spec, err = SpecOf[Spec](op)
	}
	return op, spec, err
}

// SpecOf returns the Spec that the operation's plan function returned.
func SpecOf[Spec any](op *Operation) (Spec, error) {
	return readStored[Spec](op, "snapshot", op.Plan.Spec)
}

// RequestOf returns the operation's request. It is not validated again, because a newer worker with stricter
// rules must still be able to finish what an older one accepted.
func RequestOf[Request api.Request](op *Operation) (Request, error) {
	return readStored[Request](op, "request", op.Request)
}

// ReportOf returns the operation's report as it stands in the ledger.
func ReportOf[Report any](op *Operation) (Report, error) {
	return readStored[Report](op, "report", op.Report)
}

// Succeeded returns the report of a finished operation, or the operation's error if it did not succeed.
func Succeeded[Report any](op *Operation) (report Report, err error) {
	if err := op.Result().Err(); err != nil {
		return report, err
	}
	return ReportOf[Report](op)
}

// AdmissionOf returns the admission that the drain step recorded before it closed it.
func AdmissionOf[Admission any](op *Operation) (Admission, error) {
	return readStored[Admission](op, "admission", op.Admission)
}

// SetReport replaces the report of an unfinished operation.
func SetReport[Report any](ctx context.Context, l *ledger.Ledger, id string, report Report) error {
	encoded, err := json.Marshal(report)
	if err != nil {
		return fmt.Errorf("encoding the report of operation %s: %w", id, err)
	}
	return l.SetReport(ctx, id, encoded)
}

func readStored[Value any](op *Operation, what string, stored json.RawMessage) (value Value, err error) {
	if err := json.Unmarshal(stored, &value); err != nil {
		return value, fmt.Errorf("reading the %s of operation %s: %w", what, op.ID, err)
	}
	return value, nil
}
