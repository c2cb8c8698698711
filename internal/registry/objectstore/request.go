package objectstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/drydock-ops/drydock/internal/registry/layout"
	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
	"github.com/drydock-ops/drydock/internal/registry/stamp"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/sleep"
)

var errLapsed = errors.New("its claim ran out, because the bucket was too slow to renew it")

// requestClaim holds the leases of one request.
type requestClaim struct {
	claimer *claimer
	log     zerolog.Logger
	// waiting, if set, is told when each notice that the request waits for becomes void.
	waiting func(until time.Time)

	// mu guards the rest, because Add may be called while the request is being forwarded.
	mu sync.Mutex
	// use is what the first Add was given.
	use   store.Use
	added bool
	// leases are all that the request holds. cleared are those that no notice blocks any more, and on which it relies.
	leases, cleared []*lease
	// displaced is the manifest that had the tag which a write names.
	displaced layout.Digest
	// served is the manifest that the registry answered a read with.
	served              layout.Digest
	retracted, released bool
	waited              time.Duration
}

// Add only notes the names of a read, and Guard does the rest.
func (r *requestClaim) Add(ctx context.Context, use store.Use) error {
	r.mu.Lock()
	if !r.added {
		r.use, r.added = use, true
		r.countUpload(1)
	}
	r.mu.Unlock()
	if !use.Writes {
		return nil
	}
	names := namesOf(use)
	if use.Tag != "" {
		r.hold(names) // The claim is written while the tag is being read.
		// Clients may still be pulling the manifest that this request displaces.
		switch displaced, _, err := r.claimer.readLink(ctx, use.Repo.Current(use.Tag)); {
		case err == nil:
			names = append(names, use.Repo.Revision(displaced), layout.Blob(displaced))
			r.mu.Lock()
			r.displaced = displaced
			r.mu.Unlock()
		case !isMissingOrDamaged(err):
			return err
		}
	}
	if err := r.secure(ctx, names); err != nil {
		return err
	}
	targets, err := r.targetsOf(ctx, use.Links)
	if err != nil {
		return err
	}
	return r.secure(ctx, targets)
}

// namesOf leaves out the upload. Removing an upload can make its push fail, but cannot break an image, so no request
// waits for that claim.
func namesOf(use store.Use) (names []string) {
	if use.Tag != "" {
		names = append(names, use.Repo.Tag(use.Tag))
	}
	for _, link := range use.Links {
		names = append(names, link.Dir(link.Digest), layout.Blob(link.Digest))
	}
	return names
}

func isMissingOrDamaged(err error) bool {
	return vanished(err) || errors.Is(err, layout.ErrBadLink) || errors.Is(err, layout.ErrTooLarge)
}

// targetsOf returns the names under which the registry stores content that the request knows by another algorithm than
// SHA-256. An unfinished upload cannot be read, so its commit could not claim those. A manifest therefore must, and is
// refused if a link is missing: the link could appear before the registry looks, and lead to a blob that is being deleted.
func (r *requestClaim) targetsOf(ctx context.Context, links []store.Link) (names []string, err error) {
	found := map[layout.Digest]bool{}
	for _, link := range links {
		if link.Digest.Algorithm() == layout.Canonical {
			continue
		}
		switch target, _, err := r.claimer.readLink(ctx, link.Dir(link.Digest)); {
		case err == nil:
			names, found[link.Digest] = append(names, link.Dir(target), layout.Blob(target)), true
		case !isMissingOrDamaged(err):
			return nil, err
		}
	}
	for _, link := range links {
		if link.Required && link.Digest.Algorithm() != layout.Canonical && !found[link.Digest] {
			return nil, fmt.Errorf("%w: %s", store.ErrUnknownBlob, link.Digest)
		}
	}
	return names, nil
}

func (r *requestClaim) hold(names []string) []*lease {
	r.mu.Lock()
	defer r.mu.Unlock()
	leases := r.claimer.hold(names)
	if r.released { // The registry has answered before it read the whole body.
		r.claimer.release(leases)
	} else {
		r.leases = append(r.leases, leases...)
	}
	return leases
}

// secure claims names, and waits until no collector can be deleting them. If the bucket is slow, it tries again for as
// long as ctx lasts.
func (r *requestClaim) secure(ctx context.Context, names []string) error {
	return r.secureBy(ctx, func() []*lease { return r.hold(names) })
}

// secureBy is secure for the leases that hold returns, which it calls for each try.
func (r *requestClaim) secureBy(ctx context.Context, hold func() []*lease) error {
	for {
		leases := hold()
		err := awaitRounds(ctx, leases)
		if err == nil {
			if err = r.awaitNotices(ctx, leases); err != nil {
				return err
			}
			if !r.claimer.live(leases) {
				err = errLapsed
			}
		}
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.cleared = append(r.cleared, leases...)
			return nil
		}
		if errors.Is(err, driver.ErrRejected) || sleep.For(ctx, 100*time.Millisecond) != nil {
			return err
		}
	}
}

// securePatiently is secure for a caller that can outwait a killed collector's notices, but not a broken bucket. It calls
// waiting before each wait for a notice, with the time at which that becomes void by the bucket's clock. All names share
// one lease.
func (r *requestClaim) securePatiently(ctx context.Context, names []id, waiting func(until time.Time)) error {
	r.waiting = waiting
	var all *lease
	hold := func() []*lease {
		all = r.claimer.holdAll(names, all)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.leases = append(r.leases, all)
		return []*lease{all}
	}
	for {
		limited, cancel := context.WithTimeout(ctx, store.WritePatience)
		err := r.secureBy(limited, hold)
		cancel()
		if _, held := errors.AsType[heldError](err); !held {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// awaitRounds waits until each lease's claim has been written, and the notices have been read.
func awaitRounds(ctx context.Context, leases []*lease) error {
	for _, l := range leases {
		select {
		case <-l.round.done:
		case <-ctx.Done():
		}
		if !l.round.ended() {
			return errors.New("the bucket did not store the claim in time")
		}
		if l.round.err != nil {
			return l.round.err
		}
	}
	return nil
}

func (r *requestClaim) awaitNotices(ctx context.Context, leases []*lease) error {
	for _, l := range leases {
		for _, n := range l.blockers {
			if r.waiting != nil && !n.ended.Load() {
				r.waiting(n.voidAt)
			}
			began := time.Now()
			err := r.claimer.notices.await(ctx, n)
			r.mu.Lock()
			r.waited += time.Since(began)
			r.mu.Unlock()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// protected reports whether the request has been without a gap in its claims so far.
func (r *requestClaim) protected() bool {
	r.mu.Lock()
	cleared := slices.Clip(r.cleared)
	r.mu.Unlock()
	return r.claimer.live(cleared)
}

// Confirm has the use recorded with the next claim that this gate writes.
func (r *requestClaim) Confirm() {
	r.mu.Lock()
	defer r.mu.Unlock()
	var names []string
	switch {
	case !r.use.Writes:
		names = namesOf(r.use)
		if r.served != "" {
			names = append(names, r.use.Repo.Revision(r.served), layout.Blob(r.served))
		}
	case r.use.Tag != "":
		names = []string{r.use.Repo.Tag(r.use.Tag), r.use.Repo.Tags()}
	}
	if r.use.Manifest != "" {
		names = append(names, stamp.Pulled(r.use.Repo.Revision(r.use.Manifest)))
	}
	if r.displaced != "" {
		names = append(names, stamp.Untagged(r.use.Repo.Revision(r.displaced)))
	}
	if len(names) == 0 {
		return
	}
	now := r.claimer.now().UnixNano()
	r.claimer.record(func(h history) {
		for _, name := range names {
			h.addUse(idOf(name), use{accepted: now})
		}
		if r.use.Writes {
			h.addPush(idOf(names[0]), push{now, now})
		}
	})
}

// Retract cannot take back a claim that has been written, but such a claim does not rank a tag.
func (r *requestClaim) Retract() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retracted = true
}

func (r *requestClaim) Waited() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waited
}

// Release writes nothing. The last claim outlasts the request, so it is also the record of the use.
func (r *requestClaim) Release() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.released {
		r.released = true
		r.claimer.release(r.leases)
		r.countUpload(-1)
	}
	return nil
}

// countUpload notes that a request for an upload begins or ends. It must be called with the mutex held.
func (r *requestClaim) countUpload(change int) {
	if r.use.Upload == "" {
		return
	}
	c, name := r.claimer, idOf(r.use.Repo.Upload(r.use.Upload))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy[name] += change
	if c.busy[name] == 0 {
		delete(c.busy, name)
	}
	if change < 0 && !r.retracted {
		c.recordLocked(func(h history) { h.addUse(name, use{claimed: c.now().Add(lifetime).UnixNano()}) })
	}
}
