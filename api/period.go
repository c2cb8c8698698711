package api

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// periods are the settings that say how long data is kept. Such a period is never accepted in minutes, because "6m" is
// too easily meant as six months. Six minutes are written "360s".
var periods = []string{"olderThan", "abandonedAfter", "untaggedAfter", "unusedFor", "undoWindow", "keepOld", "keepFor"}

var (
	periodName      = regexp.MustCompile(`(?i)^(?:` + strings.Join(periods, "|") + `)$`)
	periodInMinutes = regexp.MustCompile(`"(` + strings.Join(periods, "|") + `)":"(\d+)m"`)
)

// IsPeriod reports whether the setting of this name says how long data is kept, and so may not be written in minutes.
func IsPeriod(setting string) bool { return periodName.MatchString(setting) }

// marshalPeriods encodes a request with its periods in seconds where a Duration would write minutes.
func marshalPeriods[Plain any](request Plain) ([]byte, error) {
	encoded, err := json.Marshal(request)
	return periodInMinutes.ReplaceAllFunc(encoded, func(field []byte) []byte {
		match := periodInMinutes.FindSubmatch(field)
		minutes, _ := strconv.Atoi(string(match[2])) // A Duration writes at most 59 minutes in this form.
		return fmt.Appendf(nil, `"%s":"%ds"`, match[1], 60*minutes)
	}), err
}

// MarshalJSON writes a period of some minutes in seconds, which is the only form in which a worker accepts it.
func (r RegistryGCRequest) MarshalJSON() ([]byte, error) {
	type plain RegistryGCRequest
	return marshalPeriods(plain(r))
}

// MarshalJSON writes a period of some minutes in seconds, which is the only form in which a worker accepts it.
func (r CacheCleanRequest) MarshalJSON() ([]byte, error) {
	type plain CacheCleanRequest
	return marshalPeriods(plain(r))
}

// MarshalJSON writes a period of some minutes in seconds, which is the only form in which a worker accepts it.
func (r PostgresRestoreRequest) MarshalJSON() ([]byte, error) {
	type plain PostgresRestoreRequest
	return marshalPeriods(plain(r))
}
