// Package misread finds settings that can be decoded, but probably do not say what their author meant: a period in
// minutes that looks like one in months, a value that a template left blank, a list or a shell pattern where a regular
// expression belongs, and a cron expression that Temporal reads in its own way. If the misreading would remove more, the
// setting is bad input. Otherwise it gets a warning.
//
// The checks take JSON as it was written, because decoding loses a period's unit, and the difference between a blank
// value and a missing one. They are for new input: a running operation keeps the request that it has stored.
package misread

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// object is a JSON object as it was written.
type object map[string]json.RawMessage

// fieldsOf returns nothing for a value that is no object. The decoder reports that mistake.
func fieldsOf(written json.RawMessage) (fields object) {
	_ = json.Unmarshal(written, &fields)
	return fields
}

// itemsOf returns nothing for a value that is no list.
func itemsOf(written json.RawMessage) (items []json.RawMessage) {
	_ = json.Unmarshal(written, &items)
	return items
}

// get ignores the case of the name, as the decoder of requests does.
func (o object) get(name string) json.RawMessage {
	for key, value := range o {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return nil
}

// harmless lists the operations that remove nothing and make no plan, so that a wider reading costs only time.
var harmless = []string{
	api.WorkflowRegistryCheck, api.WorkflowRegistryUsage, api.WorkflowRegistryUndo,
	api.WorkflowCacheScan, api.WorkflowAppRecord, api.WorkflowAppReconcile,
}

// Request returns BadInput if a misreading of a workflow's request would remove more than its author meant.
func Request(workflow string, written json.RawMessage) error {
	fields := fieldsOf(written)
	if slices.Contains(harmless, workflow) {
		return check("", fields, blankModes)
	}
	rules := fields.get("retention")
	if fields.get("free") != nil && isBlank(rules) {
		return blankError("retention", "any tag may expire to make room")
	}
	return check("", fields, blankModes, blankOptions, blankSettings)
}

// Settings is Request for a section of the worker's configuration.
func Settings(written json.RawMessage) error { return check("", fieldsOf(written), blankSettings) }

func check(prefix string, fields object, blanks ...meanings) error {
	seen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if other, twice := seen[strings.ToLower(name)]; twice {
			return api.BadInput("%s%.80s and %.80s are the same setting; keep one of them", prefix, other, name)
		}
		seen[strings.ToLower(name)] = name
		if err := cmp.Or(checkBlank(prefix, name, fields[name], blanks), checkPeriod(prefix, name, fields[name])); err != nil {
			return err
		}
	}
	for i, written := range itemsOf(fields.get("retention")) {
		path := fmt.Sprintf("%sretention[%d].", prefix, i)
		var rule api.Retention
		_ = json.Unmarshal(written, &rule) // The decoder reports a malformed rule.
		if err := cmp.Or(check(path, fieldsOf(written), blankRules), Patterns(path, rule)); err != nil {
			return err
		}
	}
	return nil
}

func checkPeriod(prefix, name string, value json.RawMessage) error {
	var text string
	if api.IsPeriod(name) {
		_ = json.Unmarshal(value, &text) // The decoder reports a period that is no string.
	}
	if err := Period(text); err != nil {
		return api.BadInput("%s%s: %v", prefix, name, err)
	}
	return nil
}

var minutes = regexp.MustCompile(`^\+?([\d.]+)m$`)

// Period returns BadInput if a time for which data is kept is written in minutes alone.
func Period(text string) error {
	match := minutes.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	count, _ := strconv.ParseFloat(match[1], 64) // The decoder reports a malformed number.
	if count == 0 {
		return nil
	}
	return api.BadInput("%.40s would be minutes, not months; for months write %.0fd, and for minutes write %.0fs", text, 30*count, 60*count)
}

// Find returns warnings about the misreadings that remove less, in a request or in a target's settings. Each warning's
// path is prefix followed by the setting's name.
func Find(prefix string, written json.RawMessage) (warnings []api.Warning) {
	var settings struct{ Retention []api.Retention }
	_ = json.Unmarshal(written, &settings) // The decoder reports malformed settings.
	for i, rule := range settings.Retention {
		if message := keepsAll(rule); message != "" {
			warnings = append(warnings, api.Warning{Path: fmt.Sprintf("%sretention[%d].keepTags", prefix, i), Message: message})
		}
	}
	return warnings
}

// InRequest is Find for a request that was built from flags.
func InRequest(request api.Request) []api.Warning {
	written, _ := json.Marshal(request) // A request that cannot be encoded fails when it is sent.
	return Find("", written)
}
