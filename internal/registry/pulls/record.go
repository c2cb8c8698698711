package pulls

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/drydock-ops/drydock/internal/disk"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// Record notes that a gate is running, now and then every hour, until stop is called. If it cannot write, it calls
// failed once and keeps trying.
func Record(s store.Gate, failed func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	r := &recorder{store: s, failed: failed}
	wait := r.attempt(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
				wait = r.attempt(ctx)
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

type recorder struct {
	store   store.Gate
	failed  func(error)
	failing bool
	// unwritten is the period that a full volume had no room for. It is zero while the File is up to date.
	unwritten Period
}

// attempt renews the record, and returns how long to wait for the next attempt.
func (r *recorder) attempt(ctx context.Context) time.Duration {
	err := r.renew(ctx, time.Now().UTC().Truncate(time.Second))
	if err != nil && !r.failing && ctx.Err() == nil {
		r.failed(err)
	}
	r.failing = err != nil
	if r.failing {
		return retry
	}
	return renewal
}

func (r *recorder) renew(ctx context.Context, now time.Time) error {
	p := r.unwritten
	if p.Lapsed(now) {
		p = Read(ctx, r.store)
	}
	if p.Lapsed(now) {
		p.Since = now
	}
	p.Until = now
	content, err := json.Marshal(p)
	if err != nil {
		return err
	}
	err = r.store.WriteFile(ctx, File, append(content, '\n'))
	volume, ok := r.store.(standIn)
	if !ok {
		return err
	}
	if !disk.IsFull(err) {
		p = Period{}
	}
	unannounced := volume.AnnouncePulls(p.Since)
	r.unwritten = p
	if unannounced != nil {
		r.unwritten = Period{}
	}
	return errors.Join(err, unannounced)
}
