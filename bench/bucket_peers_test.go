//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// A peer is another collector of Distribution's buckets. All of them need the registry to be stopped.
type peer struct {
	name string
	// variable names the peer's program. A peer whose variable is not set is left out.
	variable string
	// The arguments are followed by the registry's configuration, to whose storage.s3 the settings are added.
	arguments []string
	settings  string
}

// Each peer has the options under which it is fastest.
var (
	pruner = peer{name: "the Pruner", variable: "PRUNER", arguments: []string{
		"-delete", "-soft-delete=false", "-verbose=false", "-parallel-repository-walk", "-parallel-blob-walk",
		"-jobs=100", "-parallel-walk-jobs=100", "-config",
	}}
	gitLab = peer{
		name: "GitLab's fork", variable: "GITLAB_REGISTRY", arguments: []string{"garbage-collect", "--delete-untagged"},
		settings: "parallelwalk: true, maxrequestspersecond: 1000000,",
	}
)

// collect times one run in dir, where the Pruner keeps the manifests that it has read.
func (p peer) collect(b *testing.B, bucket *st.Bucket, dir string) bucketRun {
	b.Helper()
	proxy, config := slowProxy(bucket), filepath.Join(dir, "config.yml")
	require.NoError(b, os.WriteFile(config, fmt.Appendf(nil, `version: 0.1
log: {level: error}
storage:
  s3: {%s bucket: %q, regionendpoint: %q, region: us-east-1, forcepathstyle: true, secure: false, accesskey: %q, secretkey: %q}
`, p.settings, bucket.Name, proxy.URL, st.AccessKey, st.SecretKey), 0o600))
	cmd := exec.CommandContext(b.Context(), os.Getenv(p.variable), append(slices.Clone(p.arguments), config)...)
	cmd.Dir, cmd.Env = dir, append([]string{"EXPERIMENTAL=true"}, st.RegistryEnvironment...)
	return bucketRun{timeProcess(b, cmd).seconds, proxy.Requests.Load()}
}

// contest compares collectors on copies of one store.
type contest struct {
	shape storeShape
	// store returns a bucket that holds the shape. If it is without garbage, only the repeated runs are compared.
	store   func() *st.Bucket
	garbage bool
	peers   []peer
	// once leaves out the peers' repeated runs. The Pruner fails on SeaweedFS's short listings after it has deleted.
	once bool
}

// standing is a collector's first run, and the median of the runs that follow it and find nothing to remove.
type standing struct{ first, again bucketRun }

func (s standing) String() string { return fmt.Sprintf("first %v; again %v", s.first, s.again) }

func bySeconds(a, b bucketRun) int { return cmp.Compare(a.seconds, b.seconds) }

func median(runs []bucketRun) bucketRun {
	return slices.SortedFunc(slices.Values(runs), bySeconds)[len(runs)/2]
}

// series holds all first and all later runs of one contestant.
type series struct{ first, again []bucketRun }

func (s series) String() string { return fmt.Sprint(s.first, " and ", s.again) }

func (s series) standing() standing { return standing{median(s.first), median(s.again)} }

// Each of the rounds has a first run, and then repeats later ones.
const rounds, repeats = 5, 5

// againstFloor times Drydock and the floor. The server's speed drifts by more than the distance between the two, so they
// take turns, and their later runs use the same bucket.
func (c contest) againstFloor(b *testing.B) (ours series, least *floor) {
	least = &floor{storeKeys: c.shape.sortedKeys(b, c.garbage)}
	drydock, garbage := st.Drydock(b), int64(0)
	if c.garbage {
		garbage = c.shape.garbageImages()
	}
	for range rounds {
		least.timeFirst(b, c.store())
		bucket := c.store()
		runGate(b, bucket)
		ours.first = append(ours.first, timeBucketCollection(b, drydock, bucket, garbage))
		for range repeats {
			least.timeAgain(b, bucket)
			ours.again = append(ours.again, timeBucketCollection(b, drydock, bucket, 0))
		}
		c.shape.requireCollected(b, bucket)
	}
	return ours, least
}

func (c contest) run(b *testing.B) {
	ourRuns, floorRuns := c.againstFloor(b)
	ours, floor := ourRuns.standing(), floorRuns.standing()
	b.Logf("Drydock: %v; all runs: %v", ours, ourRuns)
	b.Logf("the floor: %v; all runs by pages: %v; by prefixes: %v", floor, floorRuns.ways[0], floorRuns.ways[1])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.first.seconds/floor.first.seconds, "first/floor")
	b.ReportMetric(ours.again.seconds/floor.again.seconds, "again/floor")

	var first, again []float64
	for _, p := range c.peers {
		if os.Getenv(p.variable) == "" {
			b.Logf("%s is left out, because $%s names no program", p.name, p.variable)
			continue
		}
		bucket, dir := c.store(), b.TempDir()
		theirs := standing{first: p.collect(b, bucket, dir)}
		first = append(first, theirs.first.seconds)
		if !c.once {
			var later []bucketRun
			for range repeats {
				later = append(later, p.collect(b, bucket, dir))
			}
			theirs.again = median(later)
			again = append(again, theirs.again.seconds)
		}
		b.Logf("%s: %v", p.name, theirs)
		c.shape.requireCollected(b, bucket)
	}
	if len(first) > 0 {
		b.ReportMetric(slices.Min(first)/ours.first.seconds, "x-faster-first")
	}
	if len(again) > 0 {
		b.ReportMetric(slices.Min(again)/ours.again.seconds, "x-faster-again")
	}
	logLoadAverage(b)
}

// BenchmarkBucketPeers compares the collector with the fastest peers, and with the floor that the server sets. GitLab's
// fork is several times slower than the Pruner, so it only gets the small store.
func BenchmarkBucketPeers(b *testing.B) {
	small, large := storeShape{20, 25}, storeShape{200, 25}
	b.Run("MinIO-"+large.String(), func(b *testing.B) {
		original := large.fill(b, st.MinIO.WholeBucket(b), true)
		store := func() *st.Bucket { return st.CopyMinIOBucket(b, original) }
		contest{shape: large, store: store, garbage: true, peers: []peer{pruner}}.run(b)
	})
	b.Run("SeaweedFS-"+small.String(), func(b *testing.B) {
		store := func() *st.Bucket { return small.fill(b, st.SeaweedFS.WholeBucket(b), true) }
		contest{shape: small, store: store, garbage: true, peers: []peer{pruner, gitLab}, once: true}.run(b)
	})
	b.Run("SeaweedFS-"+small.String()+"-clean", func(b *testing.B) {
		bucket := small.fill(b, st.SeaweedFS.WholeBucket(b), false)
		contest{shape: small, store: func() *st.Bucket { return bucket }, peers: []peer{pruner, gitLab}}.run(b)
	})
}
