package growth

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// fileName is the layout of the time by which a measurement's file is named. It sorts as the times do.
	fileName = "20060102T150405Z.json"
	// keepFor is how long a measurement stays. It is enough to compare with the year before.
	keepFor = 400 * day
)

// History is a directory on the caller's machine that holds the first measurement of each day of one store. It is not in
// the store, because usage writes nothing there.
type History string

// HistoryOf returns the history of the store that this text identifies.
func HistoryOf(store string) (History, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("finding the directory of earlier runs: %w", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	sum := sha256.Sum256([]byte(store))
	// The directory's name ends with the version of its format.
	return History(filepath.Join(state, "drydock", "usage.v1", fmt.Sprintf("%x", sum[:16]))), nil
}

// Earlier returns the measurement that Baseline chooses, or nil if there is none.
func (h History) Earlier(now time.Time, period time.Duration) (*Measurement, error) {
	runs, err := h.runs()
	i := Baseline(runs, now, period)
	if i < 0 {
		return nil, err
	}
	content, err := os.ReadFile(h.path(runs[i]))
	if err != nil {
		return nil, fmt.Errorf("reading an earlier run: %w", err)
	}
	var m Measurement
	if err := json.Unmarshal(content, &m); err != nil || m.At.IsZero() {
		return nil, fmt.Errorf("the earlier run in %s is damaged; delete that file", h.path(runs[i]))
	}
	return &m, nil
}

// Record stores a measurement unless its day has one, and deletes those that are too old.
func (h History) Record(m Measurement) error {
	runs, err := h.runs()
	sameDay := func(at time.Time) bool { return at.Truncate(day).Equal(m.At.Truncate(day)) }
	if err != nil || slices.ContainsFunc(runs, sameDay) {
		return err
	}
	if err := h.write(m); err != nil {
		return fmt.Errorf("keeping this run for later ones: %w", err)
	}
	for _, at := range runs {
		if m.At.Sub(at) > keepFor {
			_ = os.Remove(h.path(at)) // The next day's run tries again.
		}
	}
	return nil
}

// write leaves no part of a file under a measurement's name, even on a full disk.
func (h History) write(m Measurement) error {
	if err := os.MkdirAll(string(h), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(string(h), "*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(m), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), h.path(m.At))
}

// runs returns the times of the measurements, oldest first.
func (h History) runs() (runs []time.Time, err error) {
	entries, err := os.ReadDir(string(h))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("listing the earlier runs: %w", err)
	}
	for _, entry := range entries {
		if at, err := time.Parse(fileName, entry.Name()); err == nil {
			runs = append(runs, at)
		}
	}
	return runs, nil
}

func (h History) path(at time.Time) string {
	return filepath.Join(string(h), at.UTC().Format(fileName))
}
