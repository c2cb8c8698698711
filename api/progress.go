package api

import (
	"fmt"
	"strconv"
	"time"
)

// UnitPercent is the Unit of work that is known only as a share of the whole.
const UnitPercent = "percent"

// Progress counts the work of one phase. It is meant for display: the names of phases and units may change.
type Progress struct {
	Phase string `json:"phase"`
	Done  int64  `json:"done"`
	// Total is 0 while it is not known.
	Total int64 `json:"total"`
	// Estimated is set if Total is a guess.
	Estimated bool `json:"estimated,omitempty"`
	// Unit is what Done and Total count, unless Phase says so.
	Unit string `json:"unit,omitempty"`
	// Bytes is the size of what is done, in the phases that know it.
	Bytes int64 `json:"bytes,omitempty"`
	// PerSecond is how fast Done has grown lately. It is left out until that is known.
	PerSecond float64 `json:"perSecond,omitempty"`
	// SecondsLeft is how long the rest of this phase takes at that rate. It is left out if the total or the rate is unknown.
	SecondsLeft int64 `json:"secondsLeft,omitempty"`
}

// String describes the progress in one line, such as "listing keys 52000/~900000, 13000/s, about 1m5s left".
func (p Progress) String() string {
	text := p.Phase
	if count := p.count(); count != "" {
		text += " " + count
	}
	if p.PerSecond > 0 {
		text += ", " + p.rate()
	}
	if p.SecondsLeft > 0 {
		text += ", about " + Duration(time.Duration(p.SecondsLeft)*time.Second).String() + " left"
	}
	return text
}

func (p Progress) count() string {
	text := strconv.FormatInt(p.Done, 10)
	switch {
	case p.Unit == UnitPercent:
		return text + "%"
	case p.Total > 0 && p.Estimated:
		text += fmt.Sprintf("/~%d", p.Total)
	case p.Total > 0:
		text += fmt.Sprintf("/%d", p.Total)
	case p.Done == 0:
		return ""
	}
	if p.Unit != "" {
		text += " " + p.Unit
	}
	return text
}

// rate uses the shortest period in which at least one unit is done.
func (p Progress) rate() string {
	rate, period := p.PerSecond, "/s"
	for _, longer := range []string{"/min", "/h"} {
		if rate < 1 {
			rate, period = rate*60, longer
		}
	}
	if p.Unit == UnitPercent {
		period = "%" + period
	}
	if rate < 10 {
		return fmt.Sprintf("%.1f%s", rate, period)
	}
	return fmt.Sprintf("%.0f%s", rate, period)
}
