package growth

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
)

// Sentences says how fast the store grows and when its volume will be full. The report must have a Growth.
func Sentences(r api.RegistryUsageReport) []string {
	g := r.Growth
	elapsed := g.To.Sub(g.From)
	period := fmt.Sprintf("in the %s since the run of %s", span(elapsed), g.From.UTC().Format("2006-01-02 15:04 MST"))
	switch {
	case g.Bytes == 0:
		return []string{fmt.Sprintf("The store's size did not change %s.", period)}
	case g.Bytes < 0:
		return []string{fmt.Sprintf("The store shrank by %s %s.", Size(-g.Bytes), period)}
	}
	sentences := []string{fmt.Sprintf("The store grew by %s %s, which is %s a day.", Size(g.Bytes), period, Size(g.BytesPerDay))}
	switch {
	case r.Volume == nil:
	case r.Volume.FreeBytes == 0:
		sentences = append(sentences, "The volume is full already.")
	case g.FullAt.IsZero():
		sentences = append(sentences, "At that rate the volume lasts for more than a hundred years.")
	default:
		sentences = append(sentences, fmt.Sprintf("At that rate the volume is full in %s, on %s.",
			span(g.FullAt.Sub(g.To)), g.FullAt.UTC().Format(time.DateOnly)))
	}
	// A run that a daily schedule started a little late still counts as a day ago.
	if elapsed < day-time.Hour {
		sentences = append(sentences, "The two runs are less than a day apart, so the rate says little.")
	}
	return sentences
}

func span(d time.Duration) string {
	unit, name := time.Second, "second"
	switch {
	case d >= 2*day:
		unit, name = day, "day"
	case d >= 2*time.Hour:
		unit, name = time.Hour, "hour"
	case d >= 2*time.Minute:
		unit, name = time.Minute, "minute"
	}
	return english.Plural(int(math.Round(float64(d)/float64(unit))), name, "")
}

// Size formats a number of bytes that is not negative.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Change formats a row's growth with its sign.
func Change(row api.RepositorySpace) string { return signed(row, 1) }

// Rate formats a row's average growth in a day.
func Rate(row api.RepositorySpace, g api.StoreGrowth) string {
	return signed(row, float64(day)/float64(max(g.To.Sub(g.From), time.Second)))
}

func signed(row api.RepositorySpace, factor float64) string {
	if row.GrowthBytes == nil {
		return "unknown"
	}
	switch bytes := int64(float64(*row.GrowthBytes) * factor); {
	case bytes > 0:
		return "+" + Size(bytes)
	case bytes < 0:
		return "-" + Size(-bytes)
	}
	return Size(0)
}
