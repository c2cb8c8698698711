package api

import (
	"slices"
	"time"
)

// MaxPageSize is the maximum number of items in a Page.
const MaxPageSize = 1000

// Page is one page of a list. If Next is set, pass it as the request's After to get the following page.
type Page[T any] struct {
	// Items are the page's items.
	Items []T `json:"items"`
	// Next is set if more items follow.
	Next string `json:"next,omitempty"`
}

// ListRequest asks for a page of operations, newest first. Its filters apply before its limit.
type ListRequest struct {
	// Target limits the list to the operations on that target.
	Target string `json:"target,omitempty"`
	// Running limits the list to the operations that have not ended.
	Running bool `json:"running,omitempty"`
	// Since limits the list to the operations that started at that time or later.
	Since time.Time `json:"since,omitzero"`
	// Outcomes limits the list to the operations that ended with one of them.
	Outcomes []Outcome `json:"outcomes,omitempty"`
	// Drills limits the list to PostgreSQL's drills, without their dry runs.
	Drills bool `json:"drills,omitempty"`
	// HideChildren leaves out the operations that are part of another: the Job on one node or volume, and the dry run for
	// approvers. One that needs attention, or that still runs after its parent has ended, is listed all the same.
	HideChildren bool `json:"hideChildren,omitempty"`
	// After is the value of next in the previous page. Leave it out to get the first page.
	After string `json:"after,omitempty"`
	// Limit is the most operations to return. The default, and the limit, is 200.
	Limit int `json:"limit,omitempty"`
}

// Validate returns a BadInput error for filters that no operation could match.
func (r ListRequest) Validate() error {
	for _, outcome := range r.Outcomes {
		if !slices.Contains(Outcomes(), outcome) {
			return BadInput("%.80q is not an outcome; use succeeded, failed, refused (which includes skipped runs) or canceled", outcome)
		}
	}
	if r.Running && len(r.Outcomes) > 0 {
		return BadInput("a running operation has no outcome yet; leave out running (--running) or outcomes (--outcome)")
	}
	return nil
}

// ItemsRequest asks for a page of the list that an operation stored beside its result, such as a plan or a scan.
type ItemsRequest struct {
	// ID is the operation's ID.
	ID string `json:"id"`
	// After is the value of next in the previous page. Leave it out to get the first page.
	After string `json:"after,omitempty"`
}

// Recovery is the result of one recovery pass, which ends operations whose workflow was terminated or lost.
type Recovery struct {
	// Operations are the operations that the pass found. Those without an outcome are still being ended.
	Operations []Status `json:"operations"`
	// Warnings describe leftover objects that this pass could not clean up.
	Warnings []Warning `json:"warnings"`
}
