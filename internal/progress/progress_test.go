package progress

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func at(seconds float64) time.Time {
	return time.Unix(0, 0).Add(time.Duration(seconds * float64(time.Second)))
}

func keys(done, total int64) api.Progress {
	return api.Progress{Phase: "keys", Done: done, Total: total}
}

func TestRateAndEstimateComeWithinTheFirstSecond(t *testing.T) {
	var m Meter
	require.Equal(t, "keys 0/1000", m.Measure(keys(0, 1000), at(0)).String())
	require.Equal(t, "keys 10/1000", m.Measure(keys(10, 1000), at(0.1)).String())
	require.Equal(t, "keys 50/1000, 100/s, about 10s left", m.Measure(keys(50, 1000), at(0.5)).String())
	require.Equal(t, "keys 100, 100/s", m.Measure(keys(100, 0), at(1)).String())
	require.Equal(t, "keys 200/150, 100/s", m.Measure(keys(200, 150), at(2)).String())
}

func TestRateFollowsTheRecentPaceInBoundedMemory(t *testing.T) {
	var m Meter
	var p api.Progress
	for second := range int64(3600) {
		p = m.Measure(keys(min(second, 3000)*1000+max(second-3000, 0)*10, 0), at(float64(second)))
	}
	require.InDelta(t, 10, p.PerSecond, 0.01)
	require.Less(t, len(m.samples), 40)
}

func TestSlowWorkKeepsItsRateBetweenAdvances(t *testing.T) {
	var m Meter
	var p api.Progress
	for second := range int64(3001) {
		p = m.Measure(keys(second/300, 20), at(float64(second)))
	}
	require.Equal(t, "keys 10/20, 12/h, about 50m left", p.String())
}

func TestMeterStartsAgainWithAPhaseOrACountThatWentBack(t *testing.T) {
	for _, next := range []api.Progress{{Phase: "tags", Done: 900}, keys(3, 0)} {
		var m Meter
		m.Measure(keys(0, 0), at(0))
		m.Measure(keys(500, 0), at(5))
		require.Equal(t, next, m.Measure(next, at(6)))
	}
}

func TestRateMeasuredCloserToTheWorkIsKept(t *testing.T) {
	var m Meter
	m.Measure(keys(0, 100), at(0))
	measured := api.Progress{Phase: "keys", Done: 50, Total: 100, PerSecond: 7, SecondsLeft: 8}
	require.Equal(t, measured, m.Measure(measured, at(1)))
}

func TestRelayShowsEachPhaseBeforeItsWorkBegins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var phases []string
		report, stop := Relay(func(p api.Progress) { phases = append(phases, p.Phase) })
		for _, phase := range []string{"plan", "plan", "swap"} {
			report(api.Progress{Phase: phase})
		}
		stop()
		report(api.Progress{Phase: "late"})
		require.Equal(t, []string{"plan", "swap"}, phases)
	})
}

func TestRelayLowersTheRateOfStalledWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last api.Progress
		report, stop := Relay(func(p api.Progress) { last = p })
		report(keys(0, 200))
		report(keys(100, 200))
		time.Sleep(10*time.Second + tick/2) // The clock is the bubble's, so no time passes.
		stop()
		require.Equal(t, "keys 100/200, 10/s, about 10s left", last.String())
	})
}
