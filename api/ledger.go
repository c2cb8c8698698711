package api

// MaxPageSize is the maximum number of items in a Page.
const MaxPageSize = 1000

// Page is one page of a list. If Next is set, pass it as the request's After to get the following page.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

// ListRequest asks for a page of operations, newest first.
type ListRequest struct {
	Target  string `json:"target,omitempty"`
	Running bool   `json:"running,omitempty"`
	After   string `json:"after,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// ItemsRequest asks for a page of the list that an operation stored beside its result, such as a plan or a scan.
type ItemsRequest struct {
	ID    string `json:"id"`
	After string `json:"after,omitempty"`
}

// Recovery is the result of one recovery pass, which ends operations whose workflow was terminated or lost.
type Recovery struct {
	// Operations are the operations that the pass found. Those without an outcome are still being ended.
	Operations []Status `json:"operations"`
	// Warnings describe leftover objects that this pass could not clean up.
	Warnings []Warning `json:"warnings"`
}
