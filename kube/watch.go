package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
)

// recheck is how often a condition is judged when nothing that is watched changes, for the parts of
// it that depend on the clock or on objects that are not watched.
const recheck = 2 * time.Second

// WaitingError says that a condition does not hold yet.
type WaitingError struct{ Reason string }

func (e *WaitingError) Error() string { return e.Reason }

// Waiting makes a WaitingError.
func Waiting(format string, args ...any) error {
	return &WaitingError{Reason: fmt.Sprintf(format, args...)}
}

// IsWaiting reports whether err is a WaitingError.
func IsWaiting(err error) bool {
	_, ok := errors.AsType[*WaitingError](err)
	return ok
}

// Watch opens a stream of changes that could alter a condition.
type Watch func(context.Context) (watch.Interface, error)

type watcher interface {
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Watching watches what the options select.
func Watching(client watcher, options metav1.ListOptions) Watch {
	return func(ctx context.Context) (watch.Interface, error) { return client.Watch(ctx, options) }
}

// Named selects one object.
func Named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// Until calls check until it returns anything but a WaitingError, or returns the last one once the
// time-out, if it is not zero, has passed. Watches only wake it: check reads afresh, so a broken or
// expired watch delays the answer and cannot falsify it.
func Until(ctx context.Context, timeout time.Duration, check func(context.Context) error, watches ...Watch) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	deadline := time.Now().Add(timeout)
	changed := make(chan struct{}, 1)
	for {
		began := time.Now()
		err := check(ctx)
		if !IsWaiting(err) || (timeout > 0 && began.After(deadline)) {
			return err
		}
		for _, w := range watches {
			go wake(ctx, w, changed)
		}
		watches = nil
		// A busy namespace must not keep the API server busy too.
		Sleep(ctx, min(2*time.Since(began), recheck))
		select {
		case <-changed:
		case <-time.After(recheck):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// wake signals each change. A new watch begins with the present state, so none is missed between two.
func wake(ctx context.Context, open Watch, changed chan<- struct{}) {
	for ctx.Err() == nil {
		if stream, err := open(ctx); err == nil {
			release := context.AfterFunc(ctx, stream.Stop)
			for range stream.ResultChan() {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
			release()
			stream.Stop()
		}
		Sleep(ctx, recheck)
	}
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
