// Package progress turns counts of work into a rate and an estimate. The code that does the work only counts. Whatever
// shows the counts or passes them on (the CLI, an executor's log, an activity's heartbeat) measures them here.
package progress

import (
	"math"
	"time"

	"github.com/drydock-ops/drydock/api"
)

const (
	// warmUp is how long a phase must have run before its rate means anything.
	warmUp = 500 * time.Millisecond
	// The rate is taken over the last window, or over the last minSamples advances if the work is slower than that.
	window     = 30 * time.Second
	minSamples = 5
	// longestEstimate keeps the estimate of stalled work within what a time.Duration holds.
	longestEstimate = 365 * 24 * time.Hour
)

// Meter measures the pace of one phase after another. The zero value is ready. It is not safe for concurrent use.
type Meter struct {
	phase string
	// samples are at least a second apart, oldest first.
	samples []sample
}

type sample struct {
	at   time.Time
	done int64
}

// Measure returns p with its rate and its estimate. Progress that has a rate is returned as it is, because it was measured
// closer to the work.
func (m *Meter) Measure(p api.Progress, now time.Time) api.Progress {
	m.record(p, now)
	oldest := m.samples[0]
	elapsed := now.Sub(oldest.at)
	if p.PerSecond > 0 || elapsed < warmUp || p.Done == oldest.done {
		return p
	}
	rate := float64(p.Done-oldest.done) / elapsed.Seconds()
	p.PerSecond = twoDigits(rate)
	if p.Total > p.Done {
		p.SecondsLeft = roundedUp(float64(p.Total-p.Done) / rate)
	}
	return p
}

func (m *Meter) record(p api.Progress, now time.Time) {
	if len(m.samples) == 0 || p.Phase != m.phase || p.Done < m.samples[len(m.samples)-1].done {
		m.phase, m.samples = p.Phase, []sample{{now, p.Done}}
	}
	newest := m.samples[len(m.samples)-1]
	if p.Done > newest.done && now.Sub(newest.at) >= time.Second {
		m.samples = append(m.samples, sample{now, p.Done})
	}
	for len(m.samples) > minSamples && now.Sub(m.samples[1].at) >= window {
		m.samples = m.samples[1:]
	}
}

// twoDigits rounds a positive number to two significant digits, so that a line does not flicker with noise.
func twoDigits(x float64) float64 {
	decimals := 1 - int(math.Floor(math.Log10(x)))
	if decimals > 0 {
		return math.Round(x*math.Pow10(decimals)) / math.Pow10(decimals)
	}
	return math.Round(x/math.Pow10(-decimals)) * math.Pow10(-decimals)
}

// roundedUp rounds an estimate up to whole seconds, or from ten minutes on to whole minutes.
func roundedUp(seconds float64) int64 {
	if seconds < 600 {
		return int64(math.Ceil(seconds))
	}
	return 60 * int64(math.Ceil(min(seconds, longestEstimate.Seconds())/60))
}
