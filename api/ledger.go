package api

// MaxPageSize is the maximum number of items in a Page.
const MaxPageSize = 1000

// Page is one page of a list. If Next is set, pass it as the request's After to get the following page.
type Page[T any] struct {
	// Items are the page's items.
	Items []T `json:"items"`
	// Next is set if more items follow.
	Next string `json:"next,omitempty"`
}

// ListRequest asks for a page of operations, newest first.
type ListRequest struct {
	// Target limits the list to the operations on that target.
	Target string `json:"target,omitempty"`
	// Running limits the list to the operations that have not ended.
	Running bool `json:"running,omitempty"`
	// After is the value of next in the previous page. Leave it out to get the first page.
	After string `json:"after,omitempty"`
	// Limit is the most operations to return. The default, and the limit, is 200.
	Limit int `json:"limit,omitempty"`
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
