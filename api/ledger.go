package api

// MaxPageSize is the most entries that one Page holds.
const MaxPageSize = 1000

// Page is one part of a list. Next, if set, is the After of the following page.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

// ListRequest selects operations, newest first.
type ListRequest struct {
	Target  string `json:"target,omitempty"`
	Running bool   `json:"running,omitempty"`
	After   string `json:"after,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// ItemsRequest selects a page of the long list that an operation left: a plan or a scan.
type ItemsRequest struct {
	ID    string `json:"id"`
	After string `json:"after,omitempty"`
}

// Recovery is what one pass of recovery found and did.
type Recovery struct {
	// Operations had lost their workflow. Those without an outcome are still being ended.
	Operations []Status `json:"operations"`
	// Warnings are leftovers that could not be dealt with this time.
	Warnings []Warning `json:"warnings"`
}
