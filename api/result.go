package api

import (
	"encoding/json"
	"fmt"
	"maps"
)

// Result is an operation's final Status and its report. In JSON they are one flat object.
type Result[Report any] struct {
	Status
	Report Report
}

// RawResult is the result of any operation, with the report left as JSON.
type RawResult = Result[json.RawMessage]

// MarshalJSON merges the report's fields with the status's. The summary comes first, because Temporal's UI shows only
// the first lines of a result.
func (r Result[Report]) MarshalJSON() ([]byte, error) {
	merged, err := fields(r.Report)
	if err != nil {
		return nil, fmt.Errorf("encoding the report: %w", err)
	}
	status, err := fields(r.Status)
	if err != nil {
		return nil, err
	}
	maps.Copy(status, without(merged, status))
	summary := status["summary"]
	delete(status, "summary")
	rest, err := json.Marshal(status)
	if err != nil || summary == nil {
		return rest, err
	}
	return fmt.Appendf(nil, `{"summary":%s,%s`, summary, rest[1:]), nil
}

// UnmarshalJSON decodes the status's fields into Status, and all other fields into Report.
func (r *Result[Report]) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &r.Status); err != nil {
		return err
	}
	all, err := fields(json.RawMessage(data))
	if err != nil {
		return err
	}
	status, err := fields(r.Status)
	if err != nil {
		return err
	}
	// Reports have these fields too.
	delete(status, "dryRun")
	delete(status, "drill")
	rest, err := json.Marshal(without(all, status))
	if err != nil {
		return err
	}
	return json.Unmarshal(rest, &r.Report)
}

// As decodes the report of a raw result.
func As[Report any](raw RawResult) (Result[Report], error) {
	result := Result[Report]{Status: raw.Status}
	if len(raw.Report) == 0 {
		return result, nil
	}
	err := json.Unmarshal(raw.Report, &result.Report)
	return result, err
}

type object map[string]json.RawMessage

func fields[T any](value T) (object, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var o object
	err = json.Unmarshal(data, &o)
	return o, err
}

func without(o, other object) object {
	maps.DeleteFunc(o, func(name string, _ json.RawMessage) bool { return other[name] != nil })
	return o
}
