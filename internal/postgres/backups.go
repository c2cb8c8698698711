package postgres

import (
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/drydock-ops/drydock/api"
)

// maxBackups keeps a report well inside a Temporal payload.
const maxBackups = 1000

// NewBackupsReport returns the report of a listing that has found nothing yet.
func NewBackupsReport() api.PostgresBackupsReport {
	return api.PostgresBackupsReport{Backups: []api.PostgresBackup{}, Reachable: []api.PostgresTimeRange{}, Warnings: []api.Warning{}}
}

// Backups lists a stanza's backups, and the times to which they can be recovered. It reads only the repository.
func Backups(ctx context.Context, root string, o Options, progress func(api.Progress)) (api.PostgresBackupsReport, error) {
	r, report := &run{Options: o, progress: progress}, NewBackupsReport()
	checked, err := r.with(ctx, root, r.readCatalog, func(ctx context.Context) error { return r.listBackups(ctx, &report) })
	report.Warnings = checked.Warnings
	return report, err
}

func (r *run) listBackups(ctx context.Context, report *api.PostgresBackupsReport) error {
	c := r.catalog
	report.BackupsOmitted = max(0, len(c.backups)-maxBackups)
	for _, b := range c.backups[report.BackupsOmitted:] {
		report.Backups = append(report.Backups, api.PostgresBackup{
			Label: b.label, Type: map[string]string{"F": "full", "D": "diff", "I": "incr"}[b.label[len(b.label)-1:]],
			Timeline: b.timeline, FinishedAt: b.finished.UTC(), Bytes: b.bytes, MissingWAL: c.lacks(b, c.lineage(b.timeline)),
		})
	}
	own, warnings, err := c.follow(r.evidence(nil))
	if err == nil {
		report.Timeline = own.tip()
	} else {
		warnings = append(warnings, err.Error())
	}
	for _, warning := range warnings {
		r.warn(warning)
	}
	if err := r.find(ctx, r.Server.Programs, c.version); err != nil {
		return err
	}
	for _, timeline := range c.branches(report.Timeline) {
		for _, s := range c.spans(c.lineage(timeline)) {
			times, reachable := r.timesOf(ctx, s)
			if reachable {
				report.Reachable = append(report.Reachable, times)
			}
		}
	}
	return ctx.Err()
}

// lacks returns a missing WAL segment without which a backup cannot be restored at all, or "".
func (c catalog) lacks(b backup, line lineage) string {
	return c.gap(line, c.size.of(b.start), c.size.of(b.stop-1))
}

// branches returns the database's own timeline, and every other that has WAL which no later one includes. That leaves out
// those that ended in a failover.
func (c catalog) branches(own uint32) []uint32 {
	timelines := slices.Collect(maps.Keys(c.histories))
	for _, b := range c.backups {
		timelines = append(timelines, b.timeline)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(timelines))), func(timeline uint32) bool {
		last := c.last(c.lineage(timeline))
		return timeline != own && slices.ContainsFunc(slices.Collect(maps.Values(c.histories)), func(h history) bool {
			return h.fork().timeline == timeline && last < c.size.of(h.fork().until)
		})
	})
}

// span is a backup and the unbroken WAL after it, up to the segment last. gap names the missing segment that ends it early.
type span struct {
	line   lineage
	backup backup
	last   uint64
	gap    string
}

// spans returns the unbroken parts of a lineage, each from its oldest backup.
func (c catalog) spans(line lineage) (spans []span) {
	end := c.last(line)
	for _, b := range c.backups {
		covered := len(spans) > 0 && c.size.of(b.start) <= spans[len(spans)-1].last
		if covered || !line.includes(b.timeline, b.stop) || c.lacks(b, line) != "" {
			continue
		}
		s := span{line: line, backup: b, last: end, gap: c.gap(line, c.size.of(b.start), end)}
		missing, broken := c.size.parse(s.gap)
		if broken {
			s.last = missing.number - 1
		}
		spans = append(spans, s)
	}
	return spans
}

// timesOf looks for the last commit of a span, because recovery can stop at a time only if a commit follows it.
func (r *run) timesOf(ctx context.Context, s span) (times api.PostgresTimeRange, reachable bool) {
	times = api.PostgresTimeRange{Timeline: s.line.tip(), From: s.backup.finished.UTC(), MissingWAL: s.gap}
	size := r.catalog.size
	// A WAL record can continue in the next segment, so that segment is kept for one more round.
	var next string
	drop := func() { _ = os.Remove(filepath.Join(r.temp, cmp.Or(next, "none"))) } // This only saves disk space.
	defer drop()
	for number := s.last; number >= size.of(s.backup.start); number-- {
		if s.last-number >= tailSegments {
			r.warn(fmt.Sprintf("the %d WAL segments up to %s have no commit, so the latest time that can be reached there is unknown",
				tailSegments, size.name(s.line.segment(size, s.last))))
			return times, true
		}
		wanted := s.line.segment(size, number)
		if err := r.download(ctx, wanted); err != nil {
			r.warn(fmt.Sprintf("WAL segment %s cannot be read, so no time after it can be reached: %v", size.name(wanted), err))
			return times, true
		}
		last := r.lastCommit(ctx, r.temp, size.name(wanted), next)
		drop()
		next = size.name(wanted)
		if !last.IsZero() {
			times.Until = last.Add(-time.Microsecond)
			return times, !times.Until.Before(times.From)
		}
	}
	return times, false
}

// download puts an archived segment in the private directory. It unpacks the file itself, because pgBackRest's archive-get
// works only beside the database's own data directory.
func (r *run) download(ctx context.Context, s segment) error {
	stored, to := r.catalog.files[s], filepath.Join(r.temp, r.catalog.size.name(s))
	packed, err := os.CreateTemp(r.temp, "packed")
	if err != nil {
		return err
	}
	defer os.Remove(packed.Name())
	defer packed.Close()
	get := r.backrest.call(ctx, "repo-get", stored)
	get.Stdout = packed
	if _, err := r.run(get); err != nil {
		return err
	}
	if _, err := packed.Seek(0, io.SeekStart); err != nil {
		return err
	}
	content, err := unpack(packed, path.Ext(stored))
	if err != nil {
		return err
	}
	defer content.Close()
	if err := r.copyFile(content, to); err != nil {
		return err
	}
	return r.checkSegment(to, s)
}

// unpack reads each of the formats of pgBackRest's compress-type.
func unpack(packed io.Reader, extension string) (io.ReadCloser, error) {
	switch extension {
	case ".gz":
		return gzip.NewReader(packed)
	case ".bz2":
		return io.NopCloser(bzip2.NewReader(packed)), nil
	case ".lz4":
		return io.NopCloser(lz4.NewReader(packed)), nil
	case ".zst":
		decoder, err := zstd.NewReader(packed)
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(packed), nil
}
