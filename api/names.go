package api

// DefaultTaskQueue is where workers listen unless they are configured otherwise.
const DefaultTaskQueue = "drydock"

// Workflows that serve every kind of target.
const (
	// WorkflowRecover takes no input and returns a Recovery.
	WorkflowRecover = "Recover"
	// WorkflowEndAbandoned runs under the ID of an operation that lost its workflow.
	WorkflowEndAbandoned = "EndAbandoned"
	// WorkflowListOperations takes a ListRequest and returns a Page of Status.
	WorkflowListOperations = "ListOperations"
	// WorkflowGetOperation takes an operation's ID and returns its Result.
	WorkflowGetOperation = "GetOperation"
	// WorkflowListItems takes an ItemsRequest and returns a Page of an operation's long list.
	WorkflowListItems = "ListItems"
	// WorkflowListTargets takes no input and returns a list of Target.
	WorkflowListTargets = "ListTargets"
	// WorkflowDiagnose takes no input and returns a list of Finding.
	WorkflowDiagnose = "Diagnose"
	// WorkflowCheckSchedule takes a Schedule, and fails if its request would be bad input.
	WorkflowCheckSchedule = "CheckSchedule"
)

// Controls of a running operation.
const (
	// SignalCancel takes any payload, or none.
	SignalCancel = "cancel"
	// SignalResolve takes a Resolution and ends needs-attention.
	SignalResolve = "resolve"
	// QueryStatus returns a Status.
	QueryStatus = "status"
)

// MemoRequester is the memo field that says who started an operation. Nothing verifies it.
const MemoRequester = "requester"

// Keyword search attributes, set where the namespace has them.
const (
	AttributeTarget = "DrydockTarget"
	AttributeKind   = "DrydockKind"
	AttributeStep   = "DrydockStep"
)
