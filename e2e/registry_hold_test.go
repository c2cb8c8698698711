//go:build e2e && faults

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
	"github.com/drydock-ops/drydock/kube"
)

const farAway = "2126-06-30"

func TestRegistryHoldBindsAPlanThatAwaitsApprovalAndItsReleaseNeedsOne(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg, people := b.Registry(bed.RegistryOptions{}), newApprovers(b)
	for _, tag := range []string{"app:v1", "app:v2", "app:v3"} {
		require.NoError(t, reg.Push(tag))
	}
	reg.Age()
	st.At(t, reg.Dir).AgeTree(st.TagDir("app", "v3"), 30*time.Hour)
	b.StartWorker(withRules(reg, "approval: {count: 1}"), "registry")
	b.Drydock("registry", "gc", "demo", "--id", "gc", "--keep-last", "1", "--undo-window", "1d", "--yes", "--detach").Expect(0)
	require.Contains(t, people.proposal("gc").Summary, "Remove 2 tags")

	b.Drydock("registry", "hold", "demo", "app:v1", "--until", farAway, "--reason", "audit 7").Expect(0, "is held until")
	people.approve("gc")

	require.NoError(t, reg.Pull("app:v1", reg.Digest("app:v1")))
	b.Drydock("registry", "why", "demo", "app:v2").
		Expect(0, "Operation gc removed app:v2", "keepLast 1", "ana approved it", "drydock registry undo demo --ref app:v2")

	release := b.Begin(api.RegistryReleaseRequest{Target: "demo", Ref: "app:v1"})
	require.Contains(t, people.proposal(release).Summary, reg.Digest("app:v1").String())
	b.Drydock("registry", "holds", "demo").Expect(0, "app:v1", "audit 7")
	people.approve(release)
	b.Drydock("registry", "holds", "--root", reg.Dir).Expect(0, "No image is held")
	b.NothingLeft()
}

// slowCollector makes collections wait, after their pods have started, until the store has a file named "go".
const slowCollector = `#!/bin/sh
while [ "$2" = registry-gc ] && [ ! -e "$3/go" ]; do sleep 0.1; done
exec /drydock "$@"
`

func TestRegistryHoldNeitherWaitsForARunningCollectionNorEndsIt(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{})
	held, garbage := reg.Garbage("app:v1"), reg.Garbage("app:v2")
	script := b.WriteFile("slow-collector", slowCollector)
	require.NoError(t, os.Chmod(script, 0o755))
	image := bed.Image(t, "slow-collector", script+"="+kube.Program, bed.Program(t)+"=/drydock")
	b.StartWorker("image: "+image+"\n"+reg.Config(), "registry")
	id := b.Begin(api.RegistryGCRequest{Target: "demo"})
	b.AwaitStatus(id, func(s api.Status) bool { return s.Executor == api.ExecutorRunning })

	hold := api.RegistryHoldRequest{Target: "demo", Ref: "app@" + held.String(), Until: time.Now().Add(time.Hour), Reason: "audit"}
	require.NoError(t, b.AwaitEnd(b.Begin(hold)).Err())
	require.NoError(t, os.WriteFile(filepath.Join(reg.Dir, "go"), nil, 0o644))

	requireOutcome(b, reg, id, api.OutcomeSucceeded, "")
	require.Equal(t, []bool{true, false}, []bool{reg.Stores(held), reg.Stores(garbage)})
}

func TestRegistryHoldInABucketKeepsAnImageAndWhySaysWhatTookAnother(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Bucket: bed.KeysAsInChart})
	held, garbage := reg.Bucket.Garbage("held"), reg.Bucket.Garbage("app")
	b.StartWorker(reg.Config(), "registry")

	b.Drydock("registry", "hold", "demo", "held@"+held.Digest, "--until", farAway, "--reason", "audit").Expect(0)
	result := requireOutcome(b, reg, b.Begin(api.RegistryGCRequest{Target: "demo"}), api.OutcomeSucceeded, "")

	reg.Bucket.Pulls("held", "", held)
	reg.Bucket.Freed(garbage)
	b.Drydock("registry", "why", "demo", garbage.Digest).Expect(0, "Operation "+result.ID+" removed app@", "untaggedAfter", "push it again")
	b.Drydock("registry", "release", "demo", "held@"+held.Digest, "--yes").Expect(0, "Ended this hold")
	require.Empty(t, reg.Bucket.Names(".drydock/undo"))
}

// releaseWithoutHolds builds the last release that knows no holds, unless $DRYDOCK_BEFORE names that program.
func releaseWithoutHolds(t *testing.T) string {
	t.Helper()
	if program := os.Getenv("DRYDOCK_BEFORE"); program != "" {
		return program
	}
	dir := t.TempDir()
	const script = `git archive 06c2c82 | tar -xC "$0" && cd "$0" && CGO_ENABLED=0 go build -o drydock ./cmd/drydock`
	build := exec.CommandContext(t.Context(), "sh", "-c", script, dir)
	build.Dir = bed.Root(t)
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return filepath.Join(dir, "drydock")
}

func TestRegistryHoldKeepsAnOlderCollectorFromRemovingAnyBlob(t *testing.T) {
	t.Parallel()
	older, current := releaseWithoutHolds(t), bed.Program(t)
	for _, kind := range []string{"disk", "bucket"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := st.New(t)
			held, garbage := s.Push("app", "v1", st.Image("held")), s.Push("app", "v2", st.Image("garbage"))
			s.Push("app", "v2", st.Image("newest"))
			s.Age(48 * time.Hour)
			s.AgeTree(st.TagDir("app", "v2"), 30*time.Hour)
			root, freed := s.Root, s.Freed
			if kind == "bucket" {
				bucket, _ := s.CopyToBucket(func() *st.Bucket { return st.NewBucket(t) })
				s, root, freed = bucket.Store, bucket.Root, bucket.Freed
			}
			run := func(program string, args ...string) bed.Output {
				args = append(append([]string{"registry"}, args...), "--root", root, "-o", "json")
				return bed.Launch(t, exec.CommandContext(t.Context(), program, args...)).Wait().Expect(0)
			}
			collect := func(program string) api.Removed {
				flags := []string{"gc", "--offline", "--yes", "--keep-last", "1", "--min-age", "0s", "--undo-window", "0s", "--purge-undo"}
				return bed.Result[api.RegistryGCReport](run(program, append(flags, "--allow-mostly-untagged")...)).Report.Removed
			}
			run(current, "hold", "app:v1", "--until", farAway, "--reason", "audit")
			run(current, "hold", "app:v2", "--until", farAway, "--reason", "audit")

			// In a bucket, the claim of a new hold protects the tag itself for some seconds.
			for deadline, tags := time.Now().Add(time.Minute), int64(0); tags == 0; time.Sleep(time.Second) {
				removed := collect(older)
				require.Zero(t, removed.Blobs)
				require.True(t, time.Now().Before(deadline), "the older collector never removed the held tag")
				tags = removed.Tags
			}
			run(current, "undo", "--offline", "--ref", "app:v1")
			s.Pulls("app", "v1", held)
			run(current, "release", "app:v1", "--yes")
			require.Zero(t, collect(older).Blobs, "one hold is left")

			run(current, "release", "app:v2", "--yes")
			require.Positive(t, collect(older).Blobs)
			freed(garbage)
		})
	}
}
