package objectstore_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	dt "github.com/drydock-ops/drydock/internal/registry/objectstore/drivertest"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

// requireBlockedFor checks for how much longer an image cannot be pushed, and that a collection does not shorten that. A
// late delete must be refused five minutes before the end.
func (b *simulation) requireBlockedFor(life time.Duration, image st.Content, late func() error) {
	t, end := b.t, time.Now().Add(life)
	t.Helper()
	time.Sleep(life - 5*time.Minute + 2*time.Second)
	require.Error(t, late(), "the bucket admitted a delete that may land after its notice")
	time.Sleep(time.Until(end) - 40*time.Second)
	collect(t, b.Root, registry.Options{Request: registry.Request{MinAge: new(api.Duration(2 * old))}})
	b.Push("app", "", image)
	g := b.startGate(plainRegistry(b))
	require.ErrorContains(t, g.PutManifest("app", "again", image), "503")

	time.Sleep(time.Until(end))

	began := time.Now()
	require.NoError(t, g.PutManifest("app", "again", image))
	require.Less(t, time.Since(began), time.Second)
	collect(t, b.Root, registry.Options{})
	b.Pulls("app", "again", image)
	require.Empty(t, b.Names(notices))
}

// killedCollection runs a collector that loses the bucket as it sends its first delete of a manifest. It returns that
// delete. server sees every request first.
func (b *simulation) killedCollection(server func(dt.Call)) (late func() error) {
	collector := b.line()
	collector.inject(func(_ context.Context, call dt.Call) error {
		server(call)
		if touches(call, dt.DeleteAll, "/revisions/") {
			late = call.Pass
			return io.ErrUnexpectedEOF
		}
		return call.Pass()
	})
	_, err := tryCollect(b.t, collector.Root, registry.Options{})
	require.Error(b.t, err)
	return late
}

func TestKilledCollectorBlocksPushesForSixMinutes(t *testing.T) {
	simulateGarbage(t, func(_ *testing.T, b *simulation, image, _ st.Content) {
		b.requireBlockedFor(6*time.Minute, image, b.killedCollection(func(dt.Call) {}))
	})
}

func TestServerThatAdmitsEveryDeleteForFifteenMinutesGetsLongNotices(t *testing.T) {
	simulateGarbage(t, func(_ *testing.T, b *simulation, image, _ st.Content) {
		late := b.killedCollection(func(call dt.Call) {
			if call.Permit != nil {
				call.Permit.Life = 15 * time.Minute
			}
		})

		b.requireBlockedFor(20*time.Minute, image, late)
	})
}

func TestNoticeOfTheLastReleaseStandsForTwentyMinutes(t *testing.T) {
	simulateGarbage(t, func(_ *testing.T, b *simulation, image, _ st.Content) {
		held := st.UseLine(st.RevisionDir("app", image.Digest), time.Now())[:17] + "h\n"
		b.Write(notices+"/notice-V2MHOYC4JD3LQK5W7ZB6TXRAFE", "drydock 1 1200\n"+held)

		b.requireBlockedFor(20*time.Minute, image, func() error { return errAccessDenied })
	})
}

func TestBatchThatOutlastsItsBriefPermitIsRepeatedUnderALongNotice(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, garbage, live st.Content) {
		collector := b.line()
		collector.inject(func(_ context.Context, call dt.Call) error {
			if touches(call, dt.DeleteAll, "docker/") {
				time.Sleep(2 * time.Minute)
				if call.Permit.Life > time.Minute {
					assert.NotEmpty(t, b.Names(notices))
					assert.NotContains(t, b.Names(notices)[0], "brief")
				}
			}
			return call.Pass()
		})

		report := collect(t, collector.Root, registry.Options{})

		require.Empty(t, report.Warnings)
		require.Empty(t, b.Names(notices))
		b.Freed(garbage)
		b.Pulls("app", "v1", live)
	})
}

func TestRepeatedBatchSparesWhatWasClaimedMeanwhile(t *testing.T) {
	simulateGarbage(t, func(t *testing.T, b *simulation, image, _ st.Content) {
		g, collector := b.startGate(plainRegistry(b)), b.line()
		collector.before(dt.DeleteAll, "/revisions/", func() {
			time.Sleep(7 * time.Minute)
			assert.NoError(t, g.PutManifest("app", "again", image))
		})

		collect(t, collector.Root, registry.Options{})

		b.Pulls("app", "again", image)
	})
}
