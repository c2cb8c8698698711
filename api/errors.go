package api

import (
	"cmp"
	"errors"
	"fmt"
)

// Cause classifies why an operation did not succeed. It is also the type of the workflow's error.
type Cause string

// The causes, each with its own exit status.
const (
	CauseFailed         Cause = "Failed"
	CauseBadInput       Cause = "BadInput"
	CauseRefused        Cause = "Refused"
	CauseNeedsAttention Cause = "NeedsAttention"
	CauseCanceled       Cause = "Canceled"
)

// Known reports whether c is one of the causes.
func (c Cause) Known() bool { return c == CauseFailed || c.ExitStatus() > 1 }

// Error is an error that trying again will not mend.
type Error struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
	// Code names the few errors on which a later decision depends, so that none depends on a Message.
	Code string `json:"code,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error of the given cause.
func Errorf(cause Cause, format string, args ...any) error {
	return &Error{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// BadInput reports a request, flag or file that is wrong in itself.
func BadInput(format string, args ...any) error { return Errorf(CauseBadInput, format, args...) }

// Refused reports that going on would be unsafe, and that nothing was changed.
func Refused(format string, args ...any) error { return Errorf(CauseRefused, format, args...) }

// Failed reports that the work went wrong for good.
func Failed(format string, args ...any) error { return Errorf(CauseFailed, format, args...) }

// NeedsAttention reports a state that only a person can judge.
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

// Outcome is what an operation that ends for this cause reports.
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

// AsError returns the Error in err's chain with err's whole message. Any other error is a failure,
// and nil stays nil.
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

// Err is the inverse of AsError: it keeps a nil *Error from becoming a non-nil error.
func (e *Error) Err() error {
	if e == nil {
		return nil
	}
	return e
}
