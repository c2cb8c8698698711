package worker

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// CheckCrons finds, without Temporal, the cron expressions that Temporal would reject. A worker cannot run with one.
func (c *Config) CheckCrons() error {
	for _, s := range c.schedules() {
		if err := checkCron(s.Cron); err != nil {
			return api.BadInput(`schedule %s: %q is not a cron expression: %v; write it like "0 3 * * *"`, s.Name, s.Cron, err)
		}
	}
	return nil
}

// cronField is one of the five fields. Its names stand for the numbers from least on, and may be cut short.
type cronField struct {
	what        string
	least, most int
	names       string
	shortest    int
}

var cronFields = []cronField{
	{what: "minute", most: 59},
	{what: "hour", most: 23},
	{what: "day of the month", least: 1, most: 31},
	{
		what: "month", least: 1, most: 12, shortest: 3,
		names: "january february march april may june july august september october november december",
	},
	{what: "day of the week", most: 7, shortest: 2, names: "sunday monday tuesday wednesday thursday friday saturday"},
}

var (
	cronShorthands = []string{"@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"}
	cronRange      = regexp.MustCompile(`^(?:\*|(\w+)(?:-(\w+))?)(?:/0*[1-9]\d*)?$`)
)

func checkCron(expression string) error {
	expression, _, _ = strings.Cut(expression, "#")
	fields := strings.Fields(expression)
	switch {
	case len(fields) == 1 && slices.Contains(cronShorthands, fields[0]):
		return nil
	case len(fields) == 2 && fields[0] == "@every":
		return checkInterval(fields[1])
	case len(fields) != len(cronFields):
		return fmt.Errorf("it has neither five fields, nor is it one of %s", strings.Join(cronShorthands, ", "))
	}
	for i, field := range cronFields {
		for part := range strings.SplitSeq(fields[i], ",") {
			if !field.accepts(part) {
				return fmt.Errorf("the %s is from %d to %d, and cannot be %q", field.what, field.least, field.most, part)
			}
		}
	}
	return nil
}

// checkInterval reads the INTERVAL or INTERVAL/OFFSET of @every.
func checkInterval(text string) error {
	for part := range strings.SplitSeq(text, "/") {
		// Temporal also knows days, and here only the syntax matters.
		if _, err := time.ParseDuration(strings.ReplaceAll(part, "d", "h")); err != nil {
			return fmt.Errorf("%q is not a duration", part)
		}
	}
	return nil
}

func (f cronField) accepts(part string) bool {
	match := cronRange.FindStringSubmatch(part)
	switch {
	case match == nil:
		return false
	case match[1] == "":
		return true
	}
	first, last := f.value(match[1]), f.most
	if match[2] != "" {
		last = f.value(match[2])
	}
	return f.least <= first && first <= last && last <= f.most
}

// value returns -1 for a word that is neither a number nor a name.
func (f cronField) value(word string) int {
	number, err := strconv.Atoi(word)
	if err == nil {
		return number
	}
	i := slices.IndexFunc(strings.Fields(f.names), func(name string) bool { return strings.HasPrefix(name, strings.ToLower(word)) })
	if i < 0 || len(word) < f.shortest {
		return -1
	}
	return f.least + i
}
