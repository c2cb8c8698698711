package objectstore

import (
	"context"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/drydock-ops/drydock/internal/registry/objectstore/driver"
)

// A notice becomes void once the bucket has stopped admitting its deletes, and those that it admitted have had time to take
// effect. notices.pml is a model of that.
const (
	admission      = driver.DefaultLife
	briefAdmission = time.Minute
	landing        = 5 * time.Minute

	noticeLife = admission + landing
	briefLife  = briefAdmission + landing
)

// These begin the names of a collector's notices. The name tells a notice's life without a request, and a process that
// does not know briefNotice errs on the safe side.
const (
	longNotice  = "notice"
	briefNotice = "brief"
)

// newNotice returns the name of a notice for the deletes under a permit.
func newNotice(p *driver.Permit) string {
	if p.Life == briefAdmission {
		return newKey(noticesDir, briefNotice)
	}
	return newKey(noticesDir, longNotice)
}

func lifeOf(notice string) time.Duration {
	if strings.HasPrefix(notice, noticesDir+"/"+briefNotice+"-") {
		return briefLife
	}
	return noticeLife
}

func voidAt(notice object) time.Time { return notice.modified.Add(lifeOf(notice.name)) }

// notice is a collector's announcement that it may be deleting some names, as a gate has read it.
type notice struct {
	// names is nil if the notice could not be understood. It then holds every name.
	names map[id]use
	// voidAt is when the bucket has stopped admitting the notice's deletes, by its own clock.
	voidAt time.Time
	// ended is set once the notice is known to be gone or void.
	ended atomic.Bool
}

func (n *notice) holds(name id) bool {
	_, listed := n.names[name]
	return listed || n.names == nil
}

// notices is a gate's knowledge of the notices that stand.
type notices struct {
	*client
	polls singleflight.Group

	mu    sync.Mutex
	known map[string]*notice
}

// standing lists the notices, and reads the new ones.
func (w *notices) standing(ctx context.Context) ([]*notice, error) {
	// A listing proves that a notice is gone only if the notice existed before the listing began.
	w.mu.Lock()
	earlier := maps.Clone(w.known)
	w.mu.Unlock()
	listing, err := w.listDir(ctx, noticesDir)
	if err == nil {
		err = w.checkClock()
	}
	if err != nil {
		return nil, err
	}
	var live []object
	for _, o := range listing.objects {
		if w.now().Before(voidAt(o)) {
			live = append(live, o)
			delete(earlier, o.name)
		}
	}
	w.mu.Lock()
	for name, n := range earlier {
		n.ended.Store(true)
		delete(w.known, name)
	}
	w.mu.Unlock()
	found := make([]*notice, len(live))
	err = each(ctx, len(live), connections, func(ctx context.Context, i int) (err error) {
		found[i], err = w.read(ctx, live[i])
		return err
	})
	return found, err
}

func (w *notices) read(ctx context.Context, o object) (*notice, error) {
	w.mu.Lock()
	n := w.known[o.name]
	w.mu.Unlock()
	if n != nil {
		return n, nil
	}
	n = &notice{voidAt: voidAt(o)}
	content, err := w.ReadFile(ctx, o.name, math.MaxInt64)
	if vanished(err) {
		n.names = map[id]use{}
		return n, nil
	} else if err != nil {
		return nil, err
	}
	if h := newHistory(); h.decode(content, o.modified) == nil {
		n.names = h.uses
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.known[o.name] == nil {
		w.known[o.name] = n
	}
	return w.known[o.name], nil
}

// heldError says that a notice outlasted a request's patience.
type heldError struct{ until time.Time }

func (e heldError) Error() string {
	return fmt.Sprintf("a collection is removing something that is needed, or was interrupted while doing so; "+
		"that ends by %s at the latest", e.until.UTC().Format(time.RFC3339))
}

// await waits until a notice has ended. All waiting requests share their listings.
func (w *notices) await(ctx context.Context, n *notice) error {
	for began := time.Now(); !n.ended.Load(); {
		poll := func() (any, error) {
			time.Sleep(min(50*time.Millisecond+time.Since(began)/8, time.Second))
			return w.standing(context.WithoutCancel(ctx))
		}
		select {
		case <-w.polls.DoChan("", poll): // After an error the notice still stands, so the loop goes on.
		case <-ctx.Done():
			return heldError{n.voidAt}
		}
	}
	return nil
}

// discardVoidNotices deletes the notices that interrupted runs left, once they no longer count.
func (c *client) discardVoidNotices(ctx context.Context) error {
	listing, _ := c.listDir(ctx, noticesDir) // Gates ignore a void notice, so it may as well remain.
	var void []string
	for _, o := range listing.objects {
		if c.now().After(voidAt(o)) {
			void = append(void, o.name)
		}
	}
	c.discard(ctx, void)
	return ctx.Err()
}
