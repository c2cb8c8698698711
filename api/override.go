package api

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// MaxOverrideReason is the most bytes in the reason for an override.
const MaxOverrideReason = 500

// overrideField is the field, in any operation's request, that asks for an override and gives the reason.
const overrideField = "override"

// Override sets aside the windows and limits that would refuse one request. Any operation's request asks for one with the
// field "override", whose value is the reason. The operation then waits until somebody with the verb "override" on the
// target has granted it.
type Override struct {
	// Reason is why the request cannot obey them.
	Reason string `json:"reason"`
	// Lifts are the refusals that do not apply to this operation. All other windows and limits do.
	Lifts []Lift `json:"lifts"`
	// Namespace is where the grant is written.
	Namespace string `json:"namespace,omitempty"`
	// By is who granted the override. It is not set in a Proposal, nor for a dry run, which needs no grant.
	By *Person `json:"by,omitempty"`
	// At is when they did.
	At time.Time `json:"at,omitzero"`
}

// Lift is one refusal that an override sets aside.
type Lift struct {
	// Rule is the setting that would refuse: "windows", or a limit such as "limits.maxTags".
	Rule string `json:"rule"`
	// Refusal says why it would.
	Refusal string `json:"refusal"`
}

// LiftWindows is the Rule of the Lift that lets an operation start outside its target's maintenance windows.
const LiftWindows = "windows"

// Rules returns the settings that the override lifts, each once: the windows, and then the limits by name. A nil override
// lifts none.
func (o *Override) Rules() (rules []string) {
	for _, lift := range cmp.Or(o, &Override{}).Lifts {
		rules = append(rules, lift.Rule)
	}
	key := func(rule string) string { return strings.TrimPrefix(rule, LiftWindows) }
	slices.SortFunc(rules, func(a, b string) int { return cmp.Compare(key(a), key(b)) })
	return slices.Compact(rules)
}

// ValidateOverride checks that reason can be the reason for an override.
func ValidateOverride(reason string) error {
	switch {
	case strings.TrimSpace(reason) == "":
		return BadInput(`override (--override) needs a reason, such as "INC-1042: the disk is full"`)
	case len(reason) > MaxOverrideReason || !utf8.ValidString(reason) || strings.ContainsFunc(reason, unicode.IsControl):
		return BadInput("override (--override): the reason must be one line of at most %d bytes", MaxOverrideReason)
	}
	return nil
}

// WithOverride returns a request that also asks for an override, for this reason.
func WithOverride(request Request, reason string) Request {
	return overriding{Request: request, reason: reason}
}

type overriding struct {
	Request
	reason string
}

func (o overriding) Validate() error { return cmp.Or(ValidateOverride(o.reason), o.Request.Validate()) }

func (o overriding) MarshalJSON() ([]byte, error) {
	all, err := fields(o.Request)
	if err != nil {
		return nil, err
	}
	if all[overrideField], err = json.Marshal(o.reason); err != nil {
		return nil, err
	}
	return json.Marshal(all)
}

// CutOverride splits a workflow's input into the operation's own request, and the reason if it asks for an override.
func CutOverride(input json.RawMessage) (request json.RawMessage, reason string, err error) {
	var all object
	_ = json.Unmarshal(input, &all) // Decode reports a malformed request.
	written, asks := all[overrideField]
	if !asks {
		return input, "", nil
	}
	_ = json.Unmarshal(written, &reason) // A value that is no string gives no reason.
	delete(all, overrideField)
	request, err = json.Marshal(all)
	return request, reason, cmp.Or(err, ValidateOverride(reason))
}
