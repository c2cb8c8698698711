package api

import (
	"fmt"
	"strings"
)

// Effect is what an operation removed, in the same form for every kind of target.
type Effect struct {
	// Removed says what went, such as "2 tags and 5 blobs". It is meant for display; the report has the numbers.
	Removed string `json:"removed"`
	// FreedBytes is left out if the operation does not measure space.
	FreedBytes *int64 `json:"freedBytes,omitempty"`
	// SetAsideBytes were kept for undo, and so not freed by this operation.
	SetAsideBytes int64 `json:"setAsideBytes,omitempty"`
}

// TagSummary counts tags by the form of their names. Its counts add up to the number of tags.
type TagSummary struct {
	// Kinds has versions first, then names such as latest, and then the most frequent of the others.
	Kinds []TagKind `json:"kinds,omitempty"`
	// Others counts the tags whose kinds did not fit.
	Others int64 `json:"others,omitempty"`
	// Signatures counts the tags that only follow an image, such as its signatures and attestations. They are in no kind.
	Signatures int64 `json:"signatures,omitempty"`
}

// TagKind counts the tags whose names have one form.
type TagKind struct {
	// Name is the name that all of these tags have, or else their pattern.
	Name string `json:"name"`
	// Pattern is set if the names differ. In Name, 1.2.3 then stands for any version, N for a number, and HASH for a hash.
	Pattern bool `json:"pattern,omitempty"`
	// Tags is their number.
	Tags int64 `json:"tags"`
}

// String returns a text such as "89 like v1.2.3, 2 latest (with 40 signatures)", or "" if there are no tags.
func (s TagSummary) String() string {
	var parts []string
	for _, kind := range s.Kinds {
		if kind.Pattern {
			kind.Name = "like " + kind.Name
		}
		parts = append(parts, fmt.Sprintf("%d %s", kind.Tags, kind.Name))
	}
	if s.Others > 0 {
		parts = append(parts, fmt.Sprintf("and %d of other kinds", s.Others))
	}
	kinds, signatures := strings.Join(parts, ", "), fmt.Sprintf("%d signatures", s.Signatures)
	if s.Signatures == 1 {
		signatures = "1 signature"
	}
	switch {
	case s.Signatures == 0:
		return kinds
	case kinds == "":
		return signatures
	}
	return kinds + " (with " + signatures + ")"
}
