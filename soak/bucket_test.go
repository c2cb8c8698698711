//go:build e2e && faults

package soak

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// bucketSoak pushes to three replicas on one bucket while collections loop. Gates, replicas and collectors are killed, and
// their requests to the bucket meet faults. Each push revives an image that has just been planted as old garbage, so that
// it races with that image's removal.
type bucketSoak struct {
	t       *testing.T
	drydock string
	bucket  *st.Bucket
	// unclaimed makes the clients bypass the gates.
	unclaimed bool

	replicas []*replica
	// late counts the deletes that have yet to land.
	late   sync.WaitGroup
	broken findings

	mu           sync.Mutex
	acknowledged map[string]st.Content
	counts       map[string]int
}

// replica is a registry with its gate.
type replica struct {
	version, address, gateAddress string
	proxy                         *st.Proxy
	registry, gate                *exec.Cmd
}

// bucketEvents must each have happened for a run to show anything.
var bucketEvents = []string{
	"acknowledged push", "collection that removed blobs", "collection that spared a claim", "killed gate", "killed replica", "killed collector",
	"slow answer", "throttled request", "lost answer", "late delete", "listing cut off", "listing that omits keys",
}

func TestBucketFaultsBreakNoAcknowledgedPush(t *testing.T) {
	total, err := api.ParseDuration(cmp.Or(os.Getenv("SOAK_DURATION"), "90s"))
	require.NoError(t, err, "$SOAK_DURATION")
	drydock := st.Drydock(t)
	t.Run("with gates", func(t *testing.T) {
		s := &bucketSoak{t: t, drydock: drydock}
		s.run(func(elapsed time.Duration) bool {
			return elapsed > total.Std() && s.missing() == nil || elapsed > total.Std()+patience
		})
		require.Empty(t, s.broken.list(), "acknowledged images broke")
		require.Empty(t, s.missing(), "the run did too little to show anything")
	})
	t.Run("without claims it fails", func(t *testing.T) {
		s := &bucketSoak{t: t, drydock: drydock, unclaimed: true}
		s.run(func(elapsed time.Duration) bool { return len(s.broken.list()) > 0 || elapsed > patience })
		require.NotEmpty(t, s.broken.list(), "the soak does not notice pushes that nothing protects")
		t.Log("as it should:", s.broken.list()[0])
	})
}

func (s *bucketSoak) count(event string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[event]++
}

func (s *bucketSoak) missing() (events []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range bucketEvents {
		if s.counts[event] == 0 {
			events = append(events, event)
		}
	}
	return events
}

func (s *bucketSoak) run(enough func(elapsed time.Duration) bool) {
	s.bucket, s.acknowledged, s.counts = st.SeaweedBucket(s.t), map[string]st.Content{}, map[string]int{}
	s.bucket.Push("app", "first", st.Image("first"))
	for _, version := range []string{st.Registry3, st.Registry2, st.Registry3} {
		r := &replica{version: version, address: st.FreeAddress(s.t), gateAddress: st.FreeAddress(s.t), proxy: s.bucket.Proxy()}
		s.startRegistry(r)
		s.startGate(r)
		r.proxy.Inject(s.disturbRequest)
		s.replicas = append(s.replicas, r)
	}
	ctx, stop := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { s.collectLoop(ctx) })
	for id := range 4 {
		running.Go(func() { s.pushLoop(ctx, id) })
	}
	for began := time.Now(); !enough(time.Since(began)); {
		time.Sleep(upTo(8 * time.Second))
		s.killOne()
		if s.unclaimed {
			s.verify()
		}
	}
	stop()
	running.Wait()
	s.late.Wait()
	s.verify()
	s.t.Logf("%v", s.counts)
}

func (s *bucketSoak) startRegistry(r *replica) {
	r.registry = st.StartDistribution(s.t, r.version, s.bucket.Root, r.address, "")
}

func (s *bucketSoak) startGate(r *replica) {
	r.gate = st.StartGate(s.t, s.drydock, r.proxy.Root, "http://"+r.address, r.gateAddress)
}

func (s *bucketSoak) killOne() {
	r := s.replicas[below(len(s.replicas))]
	victim, restart, event := r.gate, s.startGate, "killed gate"
	if chance(2) {
		victim, restart, event = r.registry, s.startRegistry, "killed replica"
	}
	require.NoError(s.t, victim.Process.Kill())
	_ = victim.Wait()
	s.count(event)
	restart(r)
}

func (s *bucketSoak) pushLoop(ctx context.Context, id int) {
	for i := 0; ctx.Err() == nil; i++ {
		tag := fmt.Sprintf("t%d-%d", id, i)
		image := st.Image(tag)
		if err := st.Push(s.bucket.At(time.Now().Add(-time.Hour)), "app", "", image); err != nil {
			continue
		}
		time.Sleep(upTo(3 * time.Second))
		r := s.replicas[below(len(s.replicas))]
		client := st.Client{URL: "http://" + r.gateAddress, HTTP: &http.Client{Timeout: 8 * time.Second}}
		if s.unclaimed {
			client.URL = "http://" + r.address
		}
		if err := st.Push(client, "app", tag, image); err != nil {
			s.count("failed push")
			continue
		}
		s.count("acknowledged push")
		s.mu.Lock()
		s.acknowledged[tag] = image
		s.mu.Unlock()
	}
}

func (s *bucketSoak) verify() {
	s.mu.Lock()
	tags := maps.Clone(s.acknowledged)
	s.mu.Unlock()
	for tag, image := range tags {
		if err := st.Pull(st.Client{URL: "http://" + s.replicas[0].address}, "app", tag, image); err != nil {
			s.broken.add("app:%s: %v", tag, err)
		}
	}
}

func (s *bucketSoak) collectLoop(ctx context.Context) {
	proxy := s.bucket.Proxy()
	var collector atomic.Pointer[os.Process]
	proxy.Inject(func(w http.ResponseWriter, r *st.Request) {
		if r.Call == "delete-many" && chance(12) && collector.Load() != nil && collector.Load().Kill() == nil {
			s.count("killed collector")
		}
		s.disturbRequest(w, r)
	})
	for ctx.Err() == nil {
		var output strings.Builder
		cmd := exec.CommandContext(ctx, s.drydock, "registry", "gc", "--root", proxy.Root, "--min-age", "0s", "--allow-mostly-untagged",
			"--untagged-after", "0s", "--undo-window", "0s", "-o", "json")
		cmd.Stdout = &output
		if cmd.Start() != nil {
			return
		}
		collector.Store(cmd.Process)
		_ = cmd.Wait() // A fault may make it fail.
		var report api.RegistryGCReport
		if json.Unmarshal([]byte(output.String()), &report) != nil {
			s.bucket.AgeTree(".drydock/running", time.Minute) // This saves waiting for a killed collector's marker.
			continue
		}
		if report.Removed.Blobs > 0 {
			s.count("collection that removed blobs")
		}
		for _, kept := range report.Kept {
			if kept.Reason == api.KeptClaimed {
				s.count("collection that spared a claim")
			}
		}
	}
}
