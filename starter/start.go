package starter

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/drydock-ops/drydock/api"
)

// memoRequest is the memo field that holds a hash of the request. Start uses it to tell a repeat of the same request
// from a different request that reuses the ID.
const memoRequest = "request"

// Start starts an operation and returns its ID, which is also the ID of its workflow. If id is empty, Start generates
// one. Repeating a request under the same ID starts nothing new, and is not an error.
func (c *Client) Start(ctx context.Context, id string, request api.Request) (string, error) {
	if err := request.Validate(); err != nil {
		return "", err
	}
	if id == "" {
		id = NewID(request)
	}
	if err := api.ValidateID(id); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	if len(encoded) > api.MaxRequestBytes {
		return "", api.RequestTooLarge(len(encoded))
	}
	sum := sha256.Sum256(append([]byte(request.Workflow()), encoded...))
	hash := hex.EncodeToString(sum[:16])

	options := client.StartWorkflowOptions{
		ID:                                       id,
		WorkflowIDReusePolicy:                    enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowIDConflictPolicy:                 enumspb.WORKFLOW_ID_CONFLICT_POLICY_FAIL,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
		StaticSummary:                            request.Workflow() + " of " + request.TargetName(),
		Memo:                                     map[string]any{api.MemoRequester: c.options.Requester, memoRequest: hash},
	}
	_, err = c.launch(ctx, options, request.Workflow(), json.RawMessage(encoded))
	if _, taken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); !taken {
		return id, err
	}
	again, err := c.mayRepeat(ctx, id, hash)
	if again {
		options.WorkflowIDReusePolicy = enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY
		_, err = c.launch(ctx, options, request.Workflow(), json.RawMessage(encoded))
	}
	return id, err
}

// mayRepeat is called when the ID is already in use. It returns an error if the ID belongs to a different request.
// Otherwise it reports whether launch terminated the earlier workflow before any worker saw it, in which case it is
// safe to start it again.
func (c *Client) mayRepeat(ctx context.Context, id, hash string) (bool, error) {
	described, err := c.temporal.DescribeWorkflow(ctx, id, "")
	if err != nil {
		return false, fmt.Errorf("reading operation %s: %w", id, err)
	}
	info := described.RawResponse.GetWorkflowExecutionInfo()
	if info.GetType().GetName() == api.WorkflowEndAbandoned {
		return false, api.BadInput(`operation %s was ended by recovery after its workflow was lost; `+
			`run "drydock status %s" for its result, and choose a new ID`, id, api.ShellWord(id))
	}
	var earlier string
	payload := info.GetMemo().GetFields()[memoRequest]
	if payload == nil || c.options.DataConverter.FromPayload(payload, &earlier) != nil || earlier != hash {
		return false, api.BadInput("the ID %s belongs to another request; choose a new ID, or leave it out to have one generated", id)
	}
	const eventsWhenWithdrawn = 3
	return info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED && info.GetHistoryLength() <= eventsWhenWithdrawn, nil
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// Slug returns a workflow's name in the form used in operation IDs, such as "registry-gc" for RegistryGC.
func Slug(workflow string) string {
	return strings.ToLower(wordStart.ReplaceAllString(workflow, "$1-$2"))
}

// NewID generates an operation ID from the workflow, the target, the time in UTC and a random suffix, such as
// registry-gc-demo-20261225-0800-k3xq7w.
func NewID(request api.Request) string {
	return strings.Join([]string{Slug(request.Workflow()), request.TargetName(), time.Now().UTC().Format("20060102-1504"), random(6)}, "-")
}

func random(length int) string { return strings.ToLower(rand.Text()[:length]) }
