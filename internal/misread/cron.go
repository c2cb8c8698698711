package misread

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron"

	"github.com/drydock-ops/drydock/api"
)

// sunday matches a day of the week that ends in 7, which Temporal takes for Sunday and package cron rejects.
var sunday = regexp.MustCompile(`(\d-)?7\b`)

// Cron warns of a schedule that names both a day of the month and a day of the week. Unix cron runs on either day, but
// Temporal only when both match.
func Cron(path string, s api.Schedule, now time.Time) []api.Warning {
	fields := strings.Fields(s.Cron)
	every := func(field string) bool { return field == "*" || field == "?" }
	if len(fields) != 5 || every(fields[2]) || every(fields[4]) {
		return nil
	}
	message := fmt.Sprintf("%q runs only when the day of the month is %s and the day of the week is also %s, "+
		"and not on either day as in Unix cron", s.Cron, fields[2], fields[4])
	zone, err := time.LoadLocation(s.TimeZone)
	next := nextOnBoth(fields, now.In(cmp.Or(zone, time.UTC)))
	if err == nil && !next.IsZero() {
		message += fmt.Sprintf("; it next runs on %s, in %d days",
			next.Format("Monday 2006-01-02 15:04 MST"), int(next.Sub(now).Hours()/24))
	}
	return []api.Warning{{Path: path, Message: message + "; to run on either day, write two schedules"}}
}

// nextOnBoth returns the zero time if the expression cannot be read here, or never matches.
func nextOnBoth(fields []string, now time.Time) time.Time {
	weekdays := sunday.ReplaceAllStringFunc(fields[4], func(days string) string {
		if first, _, isRange := strings.Cut(days, "-"); isRange {
			return first + "-6,0"
		}
		return "0"
	})
	byDate, dateErr := cron.ParseStandard(strings.Join(fields[:4], " ") + " *")
	byWeekday, weekdayErr := cron.ParseStandard("* * * * " + weekdays)
	if dateErr != nil || weekdayErr != nil {
		return time.Time{}
	}
	// Every date falls on every day of the week within 40 years.
	for next := byDate.Next(now); !next.IsZero() && next.Year() < now.Year()+40; next = byDate.Next(next) {
		if byWeekday.Next(next.Add(-time.Second)).Equal(next) {
			return next
		}
	}
	return time.Time{}
}
