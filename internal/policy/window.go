package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// Window is a weekly period in which operations may start.
type Window struct {
	// Days are the days on which the window opens, such as [Mon, Tue]. The default is every day.
	Days []string `json:"days,omitempty"`
	// From is the time of day at which the window opens, such as "22:00". It is required.
	From string `json:"from"`
	// To is the time of day at which it closes. If that is earlier than from, it closes on the next day. A whole day is
	// "00:00" to "24:00". It is required.
	To string `json:"to"`
	// TimeZone is an IANA time zone. The window follows its clocks when they change. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

func (w Window) String() string {
	return fmt.Sprintf("%s %s to %s %s", cmp.Or(strings.Join(w.Days, ","), "daily"), w.From, w.To, cmp.Or(w.TimeZone, "UTC"))
}

// period is a Window that has been parsed. Its times count minutes from midnight.
type period struct {
	days     []time.Weekday
	from, to int
	zone     *time.Location
}

func (w Window) parse() (p period, err error) {
	p.zone, err = time.LoadLocation(w.TimeZone)
	if err != nil || w.TimeZone == "Local" {
		return p, fmt.Errorf("%q is not a time zone; write it like Europe/Berlin", w.TimeZone)
	}
	for _, name := range w.Days {
		day, ok := weekday(name)
		if !ok {
			return p, fmt.Errorf("%q is not a day; list each one, as in [Sat, Sun]", name)
		}
		p.days = append(p.days, day)
	}
	if w.Days != nil && len(w.Days) == 0 {
		return p, errors.New("days is empty; list the days, or leave it out to mean every day")
	}
	from, badFrom := minuteOfDay("from", w.From)
	to, badTo := minuteOfDay("to", w.To)
	p.from, p.to = from, to
	if w.From == w.To && badFrom == nil {
		return p, errors.New(`from and to are the same; for a whole day, write from: "00:00" and to: "24:00"`)
	}
	return p, cmp.Or(badFrom, badTo)
}

func weekday(name string) (time.Weekday, bool) {
	for day := range time.Saturday + 1 {
		if strings.EqualFold(name, day.String()) || strings.EqualFold(name, day.String()[:3]) {
			return day, true
		}
	}
	return 0, false
}

func minuteOfDay(field, text string) (int, error) {
	if field == "to" && text == "24:00" {
		return 0, nil
	}
	t, err := time.Parse("15:04", text)
	if err != nil {
		return 0, fmt.Errorf(`%s is %q; set it to a time of day, such as "22:00"`, field, text)
	}
	return 60*t.Hour() + t.Minute(), nil
}

// contains goes by the clock on the wall, so a window is an hour shorter or longer on the night that the clocks change.
func (p period) contains(t time.Time) bool {
	t = t.In(p.zone)
	minute := 60*t.Hour() + t.Minute()
	opensOn := func(day time.Weekday) bool { return p.days == nil || slices.Contains(p.days, day) }
	if p.from < p.to {
		return opensOn(t.Weekday()) && p.from <= minute && minute < p.to
	}
	return opensOn(t.Weekday()) && p.from <= minute || opensOn((t.Weekday()+6)%7) && minute < p.to
}

// Windows are a target's maintenance windows. A target without any is always open.
type Windows []Window

func (ws Windows) validate() error {
	for i, w := range ws {
		if _, err := w.parse(); err != nil {
			return fmt.Errorf("windows[%d]: %w", i, err)
		}
	}
	return nil
}

// At reports whether a window is open at t, and when that next changes. The time is zero if it never does.
func (ws Windows) At(t time.Time) (open bool, changes time.Time) {
	if len(ws) == 0 {
		return true, changes
	}
	var periods []period
	for _, w := range ws {
		// A window that cannot be parsed never opens. The configuration's check has rejected it anyway.
		p, err := w.parse()
		if err == nil {
			periods = append(periods, p)
		}
	}
	openAt := func(t time.Time) bool {
		return slices.ContainsFunc(periods, func(p period) bool { return p.contains(t) })
	}
	open = openAt(t)
	// Two weeks are searched, because a change of the clocks can skip a short window once.
	for next := t.Truncate(time.Minute); next.Sub(t) < 15*24*time.Hour; next = next.Add(time.Minute) {
		if openAt(next) != open {
			return open, next.UTC()
		}
	}
	return open, changes
}

// Closed says that no window is open, and when the next one opens.
func (ws Windows) Closed(opens time.Time) string {
	names := make([]string, len(ws))
	for i, w := range ws {
		names[i] = w.String()
	}
	return fmt.Sprintf("the target is outside its maintenance windows (%s); the next opens at %s",
		strings.Join(names, "; "), opens.Format(time.RFC3339))
}

// defaultMaxDelay keeps a run that was meant for the night from stopping a workload or destroying data by day.
const defaultMaxDelay = api.Duration(time.Hour)

// MaxDelay returns how late a scheduled run may start, or zero if there is no limit. A disruptive run is one that
// destroys or stops something.
func (r Rules) MaxDelay(disruptive bool) api.Duration {
	if disruptive {
		return cmp.Or(r.Limits.MaxDelay, defaultMaxDelay)
	}
	return r.Limits.MaxDelay
}

// Skip returns why a scheduled run that was due at one time may not start at another, or nil if it may.
func (r Rules) Skip(due, now time.Time, disruptive bool) *api.Error {
	skipped := func(why string) *api.Error {
		return &api.Error{Cause: api.CauseRefused, Code: api.CodeSkipped, Message: "this scheduled run was skipped, because " + why}
	}
	if open, opens := r.Windows.At(now); !open && disruptive {
		return skipped(r.Windows.Closed(opens))
	}
	most := r.MaxDelay(disruptive)
	late := api.Duration(now.Sub(due).Truncate(time.Second))
	if most > 0 && late > most {
		return skipped(fmt.Sprintf("it would start %s late, and limits.maxDelay allows %s", late, most))
	}
	return nil
}
