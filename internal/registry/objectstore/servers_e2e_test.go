//go:build e2e && faults

package objectstore_test

import (
	"bytes"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func eachServer(t *testing.T, test func(t *testing.T, b *st.Bucket)) {
	for _, server := range []*st.Server{st.SeaweedFS, st.MinIO, st.Garage} {
		t.Run(server.Name, func(t *testing.T) { test(t, server.Bucket(t)) })
	}
}

func addGarbage(b *st.Bucket) (garbage, live st.Content) {
	garbage, live = b.Push("app", "v1", st.Image("garbage")), b.Push("app", "v1", st.Image("live"))
	b.Age(old)
	return garbage, live
}

func TestServersRefuseALateDeleteBehindAProxyThatRewritesAcceptEncoding(t *testing.T) {
	eachServer(t, func(t *testing.T, b *st.Bucket) {
		garbage, live := addGarbage(b)
		collector := b.Proxy()
		var late atomic.Int64
		collector.Inject(func(w http.ResponseWriter, r *st.Request) {
			r.Header.Set("Accept-Encoding", "gzip")
			if r.Call == "delete-many" {
				assert.Equal(t, "60", r.URL.Query().Get("X-Amz-Expires"))
			}
			if time.Since(st.SignedAt(r.Request)) > time.Minute {
				late.Add(1)
			}
			r.Pass(w)
		})

		// The times in a compressed listing cannot be backdated, so the garbage has to age.
		require.Eventually(t, func() bool {
			report, err := collectOnline(t, b, collector.Root)
			return !assert.NoError(t, err) || !assert.Empty(t, report.Warnings) || !b.Has(st.BlobDir(garbage.Digest)+"/data")
		}, time.Minute, time.Second)

		require.Positive(t, late.Load())
		b.Freed(garbage)
		b.Pulls("app", "v1", live)
	})
}

func TestServersThatCheckNoExpiryAreOnlyCollectedOffline(t *testing.T) {
	for _, server := range []*st.Server{st.OpenSeaweedFS, st.Garage} {
		b := server.Bucket(t)
		garbage, _ := addGarbage(b)
		collector := b.Proxy()
		collector.Inject(func(w http.ResponseWriter, r *st.Request) {
			if server == st.Garage && presigned(r) {
				st.Fail(w, http.StatusNotImplemented, "NotImplemented")
				return
			}
			r.Pass(w)
		})

		_, err := collectOnline(t, b, collector.Root)

		require.Equal(t, api.CauseRefused, api.CauseOf(err), server.Name)
		require.ErrorContains(t, err, "whose signature has expired")
		b.Pulls("app", "", garbage)
		collect(t, collector.Root, registry.Options{})
		b.Freed(garbage)
	}
}

func TestServersLoseThePartsOfAnAbandonedUpload(t *testing.T) {
	eachServer(t, func(t *testing.T, b *st.Bucket) {
		client := st.Client{URL: st.Distribution(t, st.Registry2, b.Root, "")}
		b.Push("app", "v1", st.Image("live"))
		upload, err := client.BeginUpload("app")
		require.NoError(t, err)
		_, err = client.Expect(http.StatusAccepted, http.MethodPatch, upload, bytes.Repeat([]byte("x"), 1000))
		require.NoError(t, err)
		id, _, _ := strings.Cut(upload[strings.LastIndex(upload, "/uploads/")+len("/uploads/"):], "?")
		data := st.Repositories + "/app/_uploads/" + id + "/data"
		require.Len(t, b.MultipartsAt(data), 1)

		var report api.RegistryGCReport
		require.Eventually(t, func() bool {
			report, err = collectOnline(t, b, b.Root)
			return err != nil || report.Removed.Uploads > 0
		}, time.Minute, time.Second)

		require.NoError(t, err)
		require.Equal(t, api.Removed{Uploads: 1, Bytes: 1000}, report.Removed)
		require.Empty(t, b.MultipartsAt(data))
	})
}

func TestServersThatKeepVersionsFreeNothing(t *testing.T) {
	for _, suspended := range []bool{false, true} {
		b := st.MinIO.WholeBucket(t)
		b.SetVersioning("Enabled")
		garbage, _ := addGarbage(b)
		if suspended {
			b.SetVersioning("Suspended")
		}

		report, err := collectOnline(t, b, b.Root)

		require.NoError(t, err)
		requireVersionsReported(t, report)
		b.Freed(garbage)
	}
}

func TestServersKeepTheRanksOfAKilledUndo(t *testing.T) {
	eachServer(t, func(t *testing.T, b *st.Bucket) {
		pushDaily(t, b, "v1", "v2", "v3", "v4")
		setAside(t, b, keepLast(1))
		var dead atomic.Bool
		require.Error(t, undo(t.Context(), serverWith(b, "honored", func(w http.ResponseWriter, r *st.Request) {
			if dead.Load() {
				st.Fail(w, http.StatusForbidden, "AccessDenied")
				return
			}
			if r.Pass(w); r.Is("put", st.TagDir("app", "v1")) {
				dead.Store(true)
			}
		}).Root))
		b.AgeTree(".drydock/running", time.Minute)
		b.AgeTree(notices, time.Minute)

		require.NoError(t, undo(t.Context(), b.Root))

		require.Len(t, tagsOf(b), 4)
		require.Eventually(t, func() bool { // The undo's claims keep every tag for some seconds.
			_, err := tryCollect(t, b.Root, keepLast(2))
			return err != nil || len(tagsOf(b)) <= 2
		}, time.Minute, time.Second)
		require.Equal(t, []string{"v3", "v4"}, tagsOf(b))
	})
}

func TestServersWithoutConditionsKeepAPushThatMeetsAnUndo(t *testing.T) {
	pushWaitsForUndo(t, st.Garage.Bucket(t), "honored")
}

func TestCollectorWhoseTerminalIsClosedLeavesNoNotice(t *testing.T) {
	b, _, live := withGarbage(t)
	collector, started := b.Proxy(), make(chan struct{})
	args := []string{"registry", "gc", "--root", collector.Root, "--offline", "--yes"}
	cmd := exec.CommandContext(t.Context(), st.Drydock(t), args...) //nolint:gosec // the test's own program
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	collector.Inject(func(w http.ResponseWriter, r *st.Request) {
		// Both the kernel and the shell send the signal, and whatever reads the output ends too.
		if deletes("/revisions/")(r) || r.Is("delete", notices) {
			<-started
			assert.NoError(t, cmd.Process.Signal(syscall.SIGHUP))
			_ = output.Close()
		}
		r.Pass(w)
	})
	require.NoError(t, cmd.Start())
	close(started)

	require.EqualError(t, cmd.Wait(), "exit status 5")

	require.Empty(t, b.Names(notices))
	require.Empty(t, b.Names(".drydock/running"))
	b.Pulls("app", "v1", live)
}
