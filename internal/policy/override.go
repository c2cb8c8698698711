package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// WayOut ends each refusal that an override can lift.
const WayOut = "in an emergency, add --override REASON"

// BreachError is a refusal by the target's limits, which is the only kind of error that an override can excuse.
type BreachError struct {
	Lifts []api.Lift
	// Advice, if set, says how to stay within the limits.
	Advice string
}

// Breach returns the refusal for these lifts, or nil if there are none.
func Breach(advice string, lifts ...api.Lift) error {
	if len(lifts) == 0 {
		return nil
	}
	return &BreachError{Lifts: lifts, Advice: advice}
}

// Exceeds returns a refusal by the limit of this name, such as undoWindow.
func Exceeds(limit, advice, format string, args ...any) error {
	return Breach(advice, api.Lift{Rule: ruleOf(limit), Refusal: fmt.Sprintf(format, args...)})
}

func ruleOf(limit string) string { return "limits." + limit }

func (b *BreachError) Error() string {
	var parts []string
	for _, lift := range b.Lifts {
		parts = append(parts, lift.Refusal)
	}
	if b.Advice != "" {
		parts = append(parts, b.Advice)
	}
	return "nothing was changed: " + strings.Join(parts, "; ") + "; " + WayOut
}

// Unwrap gives the error its cause.
func (b *BreachError) Unwrap() error { return api.Refused("%s", b.Error()) }

// LiftsOf returns what an override must lift to excuse these errors.
func LiftsOf(errs ...error) (lifts []api.Lift) {
	for _, err := range errs {
		if breach, ok := errors.AsType[*BreachError](err); ok {
			lifts = append(lifts, breach.Lifts...)
		}
	}
	return lifts
}

type excuseKey struct{}

// Granting returns a context in which Excuse accepts exactly these refusals.
func Granting(ctx context.Context, lifts []api.Lift) context.Context {
	return context.WithValue(ctx, excuseKey{}, func(lift api.Lift) bool { return slices.Contains(lifts, lift) })
}

// Noting returns a context in which Excuse accepts every refusal by a limit, and adds it to lifts. It is for finding out what
// an override would have to lift, so nothing may be changed under it.
func Noting(ctx context.Context, lifts *[]api.Lift) context.Context {
	return context.WithValue(ctx, excuseKey{}, func(lift api.Lift) bool {
		if !slices.Contains(*lifts, lift) {
			*lifts = append(*lifts, lift)
		}
		return true
	})
}

// Excuse returns the first of the errors that the context does not excuse. A plain context excuses none.
func Excuse(ctx context.Context, errs ...error) error {
	excuses, _ := ctx.Value(excuseKey{}).(func(api.Lift) bool)
	for _, err := range errs {
		lifts := LiftsOf(err)
		if err != nil && (excuses == nil || len(lifts) == 0 || slices.ContainsFunc(lifts, func(l api.Lift) bool { return !excuses(l) })) {
			return err
		}
	}
	return nil
}

// Without returns the limits that hold while an operation with this override runs. UndoWindow stays, because by then it
// only raises the default.
func (l Limits) Without(override *api.Override) Limits {
	for _, rule := range override.Rules() {
		switch rule {
		case ruleOf("minAge"):
			l.MinAge = 0
		case ruleOf("maxTags"):
			l.MaxTags = nil
		case ruleOf("maxManifests"):
			l.MaxManifests = nil
		case ruleOf("maxEntries"):
			l.MaxEntries = nil
		case ruleOf("maxObjects"):
			l.MaxObjects = nil
		case ruleOf("maxBytes"):
			l.MaxBytes = ""
		}
	}
	return l
}
