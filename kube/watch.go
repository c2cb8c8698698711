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

// recheck is how often Until checks its condition when no watched object changes. A condition may also depend on the
// clock, or on objects that are not watched.
const recheck = 2 * time.Second

// WaitingError says that a condition does not hold yet.
type WaitingError struct{ Reason string }

func (e *WaitingError) Error() string { return e.Reason }

// Waiting returns a WaitingError with a formatted reason.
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

// Watching returns a Watch on the objects that the options select.
func Watching(client watcher, options metav1.ListOptions) Watch {
	return func(ctx context.Context) (watch.Interface, error) { return client.Watch(ctx, options) }
}

// Named returns list options that select the one object with this name.
func Named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// Until calls check until it returns anything but a WaitingError. Once the time-out has passed it returns the last
// WaitingError; zero means no time-out. The watches only trigger another check, which reads the objects again, so a
// broken or expired watch can delay the answer but cannot make it wrong.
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
		// This pause limits the load on the API server when the watched objects change constantly.
		Sleep(ctx, min(2*time.Since(began), recheck))
		select {
		case <-changed:
		case <-time.After(recheck):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// wake sends on changed for each event, and reopens the watch when it ends. A new watch begins with the current state,
// so no change is missed in between.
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
