package api

// DefaultTaskQueue is the Temporal task queue that workers poll, unless they are configured otherwise.
const DefaultTaskQueue = "drydock"

// These workflows are not specific to one kind of target.
const (
	// WorkflowRecover takes no input and returns a Recovery.
	WorkflowRecover = "Recover"
	// WorkflowEndAbandoned ends an operation whose workflow was terminated or lost. Recovery starts it under that
	// operation's ID.
	WorkflowEndAbandoned = "EndAbandoned"
	// WorkflowListOperations takes a ListRequest and returns a Page of Status.
	WorkflowListOperations = "ListOperations"
	// WorkflowGetOperation takes an operation's ID and returns its Result.
	WorkflowGetOperation = "GetOperation"
	// WorkflowGetRequest takes an operation's ID and returns its request.
	WorkflowGetRequest = "GetRequest"
	// WorkflowListItems takes an ItemsRequest and returns a Page of the items that an operation stored.
	WorkflowListItems = "ListItems"
	// WorkflowGetLog takes a LogRequest and returns the executor's log, encrypted.
	WorkflowGetLog = "GetLog"
	// WorkflowListTargets takes no input and returns a list of Target.
	WorkflowListTargets = "ListTargets"
	// WorkflowGetCluster takes no input and returns the Cluster on which the workers act.
	WorkflowGetCluster = "GetCluster"
	// WorkflowDiagnose takes no input and returns a list of Finding.
	WorkflowDiagnose = "Diagnose"
	// WorkflowCheckSchedule takes a Schedule, and fails if the schedule's request is invalid.
	WorkflowCheckSchedule = "CheckSchedule"
)

// These signals and this query control a running operation.
const (
	// SignalCancel cancels the operation. Its payload may be a Cancellation, and any other is ignored.
	SignalCancel = "cancel"
	// SignalResolve takes a Resolution, which answers an operation that needs attention.
	SignalResolve = "resolve"
	// QueryStatus returns a Status.
	QueryStatus = "status"
)

// MemoRequester is the memo field that says who started an operation. Nothing verifies it.
const MemoRequester = "requester"

// Operations set these keyword search attributes, if they are registered in the Temporal namespace.
const (
	// AttributeTarget is the name of the operation's target.
	AttributeTarget = "DrydockTarget"
	// AttributeKind is the kind of that target, such as registry.
	AttributeKind = "DrydockKind"
	// AttributeStep is the step that the operation is in.
	AttributeStep = "DrydockStep"
)
