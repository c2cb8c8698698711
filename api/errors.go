package api

import (
	"cmp"
	"errors"
	"fmt"
)

// Cause classifies why an operation did not succeed. It is also the type of the workflow's error.
type Cause string

// These are the possible causes. Each has its own exit status in the CLI.
const (
	// CauseFailed means that the work has failed. The exit status is 1.
	CauseFailed Cause = "Failed"
	// CauseBadInput means that a request, flag or file is invalid. The exit status is 2.
	CauseBadInput Cause = "BadInput"
	// CauseRefused means that going on would have been unsafe, and that nothing was changed. The exit status is 3.
	CauseRefused Cause = "Refused"
	// CauseNeedsAttention means that a person must decide how the operation continues. The exit status is 4.
	CauseNeedsAttention Cause = "NeedsAttention"
	// CauseCanceled means that the operation was canceled. The exit status is 5.
	CauseCanceled Cause = "Canceled"
)

// Known reports whether c is one of the causes.
func (c Cause) Known() bool { return c == CauseFailed || c.ExitStatus() > 1 }

// Error is a permanent error: retrying will not fix it.
type Error struct {
	// Cause classifies the error.
	Cause Cause `json:"cause"`
	// Message says what happened, and what to do about it.
	Message string `json:"message"`
	// Code identifies the few errors that Drydock's code branches on, so that no decision depends on the text of
	// Message.
	Code string `json:"code,omitempty"`
}

// CodeSkipped is the Code of the refusal with which a scheduled run is skipped.
const CodeSkipped = "Skipped"

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error of the given cause.
func Errorf(cause Cause, format string, args ...any) error {
	return &Error{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// BadInput returns an error for a request, flag or file that is invalid whatever the state of the cluster.
func BadInput(format string, args ...any) error { return Errorf(CauseBadInput, format, args...) }

// Refused returns an error which says that continuing would be unsafe, and that nothing was changed.
func Refused(format string, args ...any) error { return Errorf(CauseRefused, format, args...) }

// Failed returns an error which says that the work has failed permanently.
func Failed(format string, args ...any) error { return Errorf(CauseFailed, format, args...) }

// NeedsAttention returns an error which says that a person must decide how the operation continues.
func NeedsAttention(format string, args ...any) error {
	return Errorf(CauseNeedsAttention, format, args...)
}

// CauseOf returns the cause of the Error in err's chain, or "" if there is none.
func CauseOf(err error) Cause {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Cause
	}
	return ""
}

// Outcome returns the outcome of an operation that ends with this cause.
func (c Cause) Outcome() Outcome {
	switch c {
	case "":
		return OutcomeSucceeded
	case CauseBadInput, CauseRefused:
		return OutcomeRefused
	case CauseCanceled:
		return OutcomeCanceled
	default:
		return OutcomeFailed
	}
}

// ExitStatus is the CLI's exit status for this cause.
func (c Cause) ExitStatus() int {
	switch c {
	case "":
		return 0
	case CauseBadInput:
		return 2
	case CauseRefused:
		return 3
	case CauseNeedsAttention:
		return 4
	case CauseCanceled:
		return 5
	default:
		return 1
	}
}

// AsError converts err to an *Error. The result has err's full message, and the cause and code of the Error in err's
// chain. If the chain has no Error, the cause is CauseFailed. AsError returns nil for nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	whole := &Error{Cause: cmp.Or(CauseOf(err), CauseFailed), Message: err.Error()}
	if e, ok := errors.AsType[*Error](err); ok {
		whole.Code = e.Code
	}
	return whole
}

// Err converts e back to an error. It returns nil for a nil *Error, which a plain conversion would not.
func (e *Error) Err() error {
	if e == nil {
		return nil
	}
	return e
}
