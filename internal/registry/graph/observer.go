package graph

// Observer receives a run's warnings and progress, from many goroutines. A run is in one phase at a time, so work that
// overlaps shares a phase and counts the same thing.
type Observer interface {
	Warn(path, message string)
	// Begin starts a phase, whose name says what it counts, such as "listing keys". A total of 0 means that it is unknown.
	Begin(phase string, total int)
	// Advance counts one unit of work as done, with its size if that is of interest.
	Advance(bytes int64)
	// Add counts several units as done, such as the keys of one page.
	Add(units int)
	// Expect adds to the total, for work that is found along the way.
	Expect(units int)
	// Estimate replaces the total by a guess.
	Estimate(total int)
}
