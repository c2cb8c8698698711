// Package executor is the contract between the worker and an executor, the Job's pod that does an operation's work. It
// consists of input files, numbered JSON lines in the pod's log, and a receipt in its termination message.
package executor

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// These are the paths at which the pod finds its input and writes its receipt.
const (
	InputDir    = "/etc/drydock"
	InputFile   = "input.json.gz"
	ReceiptPath = "/dev/termination-log"
)

// maxReceiptBytes is the most that the kubelet keeps of a termination message.
const maxReceiptBytes = 4096

// Receipt is the result that an executor writes to its termination message. It is part of the pod's status, so it is
// still there when the log is gone. Its hash shows whether a log is complete.
type Receipt struct {
	Version int        `json:"drydock"`
	Error   *api.Error `json:"error,omitempty"`
	// Lines and SHA256 cover the log's report and item lines. Progress lines are left out, because log rotation may
	// drop them.
	Lines  int    `json:"lines"`
	SHA256 string `json:"sha256"`

	FreeBytesBefore *int64 `json:"freeBytesBefore,omitempty"`
	FreeBytesAfter  *int64 `json:"freeBytesAfter,omitempty"`
	// CapacityBytes is the size of the volume, or 0 if that is unknown.
	CapacityBytes int64 `json:"capacityBytes,omitempty"`
	// Summary is a shortened report, which is used if the log is gone.
	Summary json.RawMessage `json:"summary,omitempty"`
}

// Termination is the proof that an executor cannot write any more, together with its exit status and message.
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

// Items returns how many rows the executor's list has, according to its receipt.
func (t *Termination) Items() int {
	if receipt := t.Receipt(); receipt != nil {
		return max(receipt.Lines-1, 0)
	}
	return 0
}

// Err returns why the executor did not succeed, or nil. A foreign executor is the user's own program. It writes no
// receipt, so its exit status decides.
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
	// The message may be the end of a log, whose last lines say what went wrong.
	const most = 1000
	message := []rune(strings.TrimSpace(t.Message))
	if len(message) > most {
		text += ": ..." + string(message[len(message)-most:])
	} else if len(message) > 0 {
		text += ": " + string(message)
	}
	return text
}
