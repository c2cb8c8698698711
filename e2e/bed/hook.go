//go:build e2e

package bed

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
)

// Moment is a point at which a test can pause a worker: just before an activity runs, or after it has succeeded but
// before Temporal has been told.
type Moment struct {
	Activity string
	After    bool
}

// Before is the moment before an activity, such as "Grant", does anything.
func Before(activity string) Moment { return Moment{Activity: activity} }

// After is the moment between an activity's side effect and its acknowledgement.
func After(activity string) Moment { return Moment{Activity: activity, After: true} }

func (m Moment) String() string {
	if m.After {
		return "after " + m.Activity
	}
	return "before " + m.Activity
}

// Hold pauses the first attempt of an activity that reaches a given Moment.
type Hold struct {
	b       *Bed
	moment  Moment
	stall   bool
	reached chan string
	release chan struct{}
	// Release lets the paused attempt continue.
	Release func()
}

// Hold pauses the next attempt that reaches the moment. The attempt keeps heartbeating, so Temporal waits for it.
func (b *Bed) Hold(moment Moment) *Hold { return b.hold(moment, false) }

// Stall is like Hold, but without heartbeats. Temporal times the attempt out, and when the attempt is released it
// continues without knowing that.
func (b *Bed) Stall(moment Moment) *Hold { return b.hold(moment, true) }

func (b *Bed) hold(moment Moment, stall bool) *Hold {
	h := &Hold{b: b, moment: moment, stall: stall, reached: make(chan string, 1), release: make(chan struct{})}
	h.Release = sync.OnceFunc(func() { close(h.release) })
	b.T.Cleanup(h.Release)
	b.hooks.mu.Lock()
	defer b.hooks.mu.Unlock()
	b.hooks.holds = append(b.hooks.holds, h)
	return h
}

// Reached waits until an attempt is held, and returns its operation's ID.
func (h *Hold) Reached() (id string) {
	h.b.T.Helper()
	select {
	case id = <-h.reached:
		h.reached <- id
	case <-time.After(patience):
		h.b.T.Fatalf("no operation came to the moment %s", h.moment)
	}
	return id
}

// Returned counts the attempts of an activity that have returned, with or without an error.
func (b *Bed) Returned(id, activity string) int {
	b.hooks.mu.Lock()
	defer b.hooks.mu.Unlock()
	return b.hooks.returned[[2]string{id, activity}]
}

type hooks struct {
	server   *httptest.Server
	mu       sync.Mutex
	holds    []*Hold
	returned map[[2]string]int
}

func newHooks(b *Bed) *hooks {
	h := &hooks{returned: map[[2]string]int{}}
	h.server = httptest.NewServer(h)
	b.T.Cleanup(h.server.Close)
	return h
}

func (h *hooks) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	moment, id := Moment{Activity: r.FormValue("activity"), After: r.FormValue("after") == "true"}, r.FormValue("id")
	h.mu.Lock()
	if moment.After {
		h.returned[[2]string{id, moment.Activity}]++
	}
	i := slices.IndexFunc(h.holds, func(hold *Hold) bool { return hold.moment == moment })
	if i < 0 || r.FormValue("failed") == "true" {
		h.mu.Unlock()
		return
	}
	hold := h.holds[i]
	h.holds = slices.Delete(h.holds, i, i+1)
	h.mu.Unlock()

	w.Header().Set("Stall", strconv.FormatBool(hold.stall))
	_ = http.NewResponseController(w).Flush()
	hold.reached <- id
	select {
	case <-hold.release:
	case <-r.Context().Done():
	}
}

// callBack is the interceptor in the test's worker. It reports each Moment to the test over HTTP, and blocks until the
// test ends its response.
type callBack struct {
	interceptor.WorkerInterceptorBase
	url string
}

func (c *callBack) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &calling{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}, url: c.url}
}

type calling struct {
	interceptor.ActivityInboundInterceptorBase
	url string
}

func (c *calling) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	if stalled := c.tell(ctx, false, false); stalled {
		ctx = context.WithoutCancel(ctx)
	}
	result, err := c.Next.ExecuteActivity(ctx, in)
	c.tell(ctx, true, err != nil)
	return result, err
}

func (c *calling) tell(ctx context.Context, after, failed bool) (stalled bool) {
	info := activity.GetInfo(ctx)
	response, err := http.PostForm(c.url, url.Values{
		"id": {info.WorkflowExecution.ID}, "activity": {info.ActivityType.Name},
		"after": {strconv.FormatBool(after)}, "failed": {strconv.FormatBool(failed)},
	})
	if err != nil {
		return false
	}
	body := response.Body
	defer response.Body.Close()
	released := make(chan struct{})
	go func() {
		defer close(released)
		_, _ = io.Copy(io.Discard, body) // a broken connection releases the attempt too
	}()
	for stalled = response.Header.Get("Stall") == "true"; ; {
		select {
		case <-released:
			return stalled
		case <-time.After(time.Second):
			if !stalled {
				activity.RecordHeartbeat(ctx)
			}
		}
	}
}
