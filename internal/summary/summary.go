// Package summary puts an operation's result into one sentence, and says what it removed. Both are derived from the report
// whenever a result is read, so the results of earlier versions have them too.
package summary

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
)

var describers = map[string]func(api.RawResult) (string, *api.Effect){}

// register sets the function that describes a workflow's report. Its sentence is used only if the operation succeeded,
// and must not quote names from a registry or a cluster. Its effect is nil for an operation that removes nothing.
func register[Report any](workflow string, describe func(api.Result[Report]) (string, *api.Effect)) {
	describers[workflow] = func(raw api.RawResult) (string, *api.Effect) {
		result, err := api.As[Report](raw)
		if err != nil {
			return "", nil
		}
		return describe(result)
	}
}

// Add returns the result with its Summary and Effect, if the operation has ended.
func Add(result api.RawResult) api.RawResult {
	if result.Outcome == "" {
		return result
	}
	var sentence string
	var effect *api.Effect
	describe := describers[result.Operation]
	if describe != nil && len(result.Report) > 0 && string(result.Report) != "null" && !result.FiguresUnknown {
		sentence, effect = describe(result)
	}
	if result.DryRun || result.Outcome != api.OutcomeSucceeded && removedNothing(effect) {
		effect = nil
	}
	if result.Outcome != api.OutcomeSucceeded {
		sentence = setback(result.Status, effect)
	}
	result.Summary, result.Effect = cmp.Or(sentence, success(result.Status)), effect
	return result
}

const nothing = "nothing"

func removedNothing(effect *api.Effect) bool {
	return effect == nil || effect.Removed == nothing && (effect.FreedBytes == nil || *effect.FreedBytes == 0)
}

func success(status api.Status) string {
	if status.DryRun {
		return fmt.Sprintf("The dry run of %s on %s succeeded, and changed nothing.", status.Operation, status.Target)
	}
	return fmt.Sprintf("%s of %s succeeded.", status.Operation, status.Target)
}

// setback describes an operation that did not succeed. Its reason follows a colon.
func setback(status api.Status, effect *api.Effect) string {
	text := strings.ToUpper(string(status.Outcome[:1])) + string(status.Outcome[1:])
	switch {
	case status.FiguresUnknown:
		text += ", and it is unknown what changed"
	case effect != nil:
		text += " after removing " + effect.Removed
	}
	const longest = 200
	reason := strings.TrimSuffix(strings.Join(strings.Fields(status.Message), " "), ".")
	switch runes := []rune(reason); {
	case len(runes) == 0:
		return text + "."
	case len(runes) > longest:
		return text + ": " + string(runes[:longest]) + "..."
	}
	return text + ": " + reason + "."
}

// freeing describes an operation that removes things to make room.
func freeing(dryRun bool, what string, freed, setAside int64) (string, *api.Effect) {
	effect := &api.Effect{Removed: what, FreedBytes: &freed, SetAsideBytes: setAside}
	switch {
	case dryRun && setAside > 0:
		return fmt.Sprintf("Would remove %s, free %s, and set %s aside for undo.", what, size(freed), size(setAside)), nil
	case dryRun:
		return fmt.Sprintf("Would remove %s, and free %s.", what, size(freed)), nil
	case setAside > 0:
		return fmt.Sprintf("Removed %s, freed %s, and set %s aside for undo.", what, size(freed), size(setAside)), effect
	}
	return fmt.Sprintf("Removed %s, and freed %s.", what, size(freed)), effect
}

func counted(count int64, noun string) string { return english.Plural(int(count), noun, "") }

func countedOrNothing(count int64, noun string) string {
	if count == 0 {
		return nothing
	}
	return counted(count, noun)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
