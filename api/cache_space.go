package api

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// CacheSpace is an amount of disk space: a percentage such as "20%", or a size such as "50GiB" or "500MB".
type CacheSpace string

var cacheSpace = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:(%)|b|([kmgtp])(i?)b?)$`)

// Of returns the amount in bytes, on a disk of this capacity. The empty amount is 0.
func (s CacheSpace) Of(capacity int64) (int64, error) {
	if s == "" {
		return 0, nil
	}
	match := cacheSpace.FindStringSubmatch(strings.ToLower(string(s)))
	if match == nil {
		return 0, fmt.Errorf("%.80q is not an amount of space; write it like 20%%, 50GiB or 500MB", string(s))
	}
	number, _ := strconv.ParseFloat(match[1], 64) // The pattern matches only valid numbers.
	share, prefix, base := match[2] != "", match[3], 1000.0
	if match[4] != "" {
		base = 1024
	}
	if prefix != "" {
		number *= math.Pow(base, float64(1+strings.Index("kmgtp", prefix)))
	}
	switch {
	case number == 0 || number >= math.MaxInt64 || (share && number > 100):
		return 0, fmt.Errorf("%.80q is out of range; give an amount above zero, and at most 100%%", string(s))
	case share:
		return int64(float64(capacity) * number / 100), nil
	}
	return int64(number), nil
}

// UnmarshalJSON accepts only strings, because a bare 20 could mean a percentage or a size.
func (s *CacheSpace) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		return fmt.Errorf(`%.80s is not an amount of space; write a string like "20%%" or "50GiB"`, data)
	}
	return nil
}
