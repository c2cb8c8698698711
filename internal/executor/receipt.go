// Package executor is the contract between a Job's pod and the worker: an input file, numbered JSON
// lines in the log, and a receipt in the termination message.
package executor

import (
	"encoding/json"
	"fmt"

	"github.com/drydock-ops/drydock/api"
)

// Where the pod finds its input and leaves its receipt.
const (
	InputDir    = "/etc/drydock"
	InputFile   = "input.json.gz"
	ReceiptPath = "/dev/termination-log"
)

// maxReceiptBytes is what the kubelet keeps of a termination message.
const maxReceiptBytes = 4096

// Receipt is the executor's last word. It outlives the log, and vouches for it.
type Receipt struct {
	Version int        `json:"drydock"`
	Error   *api.Error `json:"error,omitempty"`
	// Lines and SHA256 cover the log's report and item lines. Progress lines may be rotated away.
	Lines  int    `json:"lines"`
	SHA256 string `json:"sha256"`

	FreeBytesBefore *int64 `json:"freeBytesBefore,omitempty"`
	FreeBytesAfter  *int64 `json:"freeBytesAfter,omitempty"`
	// Summary stands in for the report if the log is gone.
	Summary json.RawMessage `json:"summary,omitempty"`
}

// Termination is proof that an executor cannot write any more, and what it left.
type Termination struct {
	// Ran is false if no container was ever started.
	Ran      bool   `json:"ran"`
	ExitCode int32  `json:"exitCode"`
	Reason   string `json:"reason,omitempty"`
	// Message is the container's termination message: a receipt, or the end of a log.
	Message string `json:"message,omitempty"`
	// Interrupted is set if the pod was asked to stop before it ended.
	Interrupted bool `json:"interrupted,omitempty"`
	// LogLost says why the log did not match the receipt.
	LogLost string `json:"logLost,omitempty"`
}

// Receipt returns the receipt in the termination message, or nil.
func (t *Termination) Receipt() *Receipt {
	var receipt Receipt
	if t == nil || json.Unmarshal([]byte(t.Message), &receipt) != nil || receipt.Version == 0 {
		return nil
	}
	return &receipt
}

// Err says why the executor did not succeed, or is nil. A foreign executor is a program that is not
// ours: it writes no receipt, so its exit status decides.
func (t *Termination) Err(foreign bool) *api.Error {
	failed := func(format string, args ...any) *api.Error { return api.AsError(api.Failed(format, args...)) }
	receipt := t.Receipt()
	switch {
	case !t.Ran:
		return failed("the executor never started: %s", t.Reason)
	case foreign && t.Interrupted:
		// Many programs exit 0 on SIGTERM with their work half done.
		return failed("the executor was stopped before it finished (%s)", t.describe())
	case foreign && t.ExitCode == 0:
		return nil
	case foreign:
		return failed("the executor failed (%s)", t.describe())
	case receipt == nil:
		return failed("the executor ended without a receipt, so its figures are unknown (%s)", t.describe())
	}
	return receipt.Error
}

func (t *Termination) describe() string {
	text := fmt.Sprintf("%s, exit status %d", t.Reason, t.ExitCode)
	if t.Message != "" {
		text += fmt.Sprintf(": %.1000s", t.Message)
	}
	return text
}
