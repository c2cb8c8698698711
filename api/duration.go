package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is a length of time that is never negative, written as "90s", "2h", "30d" or "1d12h".
type Duration time.Duration

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)

// ParseDuration reads Go's duration syntax, with an optional leading count of days.
func ParseDuration(text string) (Duration, error) {
	invalid := fmt.Errorf("%q is not a duration; write it like 90s, 2h or 30d", text)
	days, rest := 0.0, text
	match := leadingDays.FindStringSubmatch(text)
	if match != nil {
		days, _ = strconv.ParseFloat(match[1], 64) // The pattern matches only valid numbers.
		rest = cmp.Or(match[2], "0")
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 || days*float64(day)+float64(d) >= math.MaxInt64 {
		return 0, invalid
	}
	return Duration(time.Duration(days*float64(day)) + d), nil
}

// Std converts d for use with package time.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string {
	if d.Std() > day && d.Std()%day == 0 {
		return strconv.FormatInt(int64(d.Std()/day), 10) + "d"
	}
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Set parses text into d, so that a Duration can be a flag.
func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	if err == nil {
		*d = parsed
	}
	return err
}

// Type returns the placeholder that the CLI's help shows for a Duration flag.
func (*Duration) Type() string { return "duration" }

// MarshalJSON writes d as a string.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON accepts only strings, because the unit of a bare number would have to be guessed.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return fmt.Errorf(`%s is not a duration; write a string like "90s", "2h" or "30d"`, data)
	}
	if string(data) == "null" {
		return nil
	}
	return d.Set(text)
}
