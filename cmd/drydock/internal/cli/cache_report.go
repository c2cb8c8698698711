package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

func init() {
	registerReport(api.WorkflowCacheScan, showCacheReport)
	registerReport(api.WorkflowCacheClean, showCacheReport)
	registerReport(api.WorkflowCacheNode, func(w io.Writer, r api.Result[api.CacheNodeReport]) {
		if source := r.Report.Source; source.Node != "" {
			fmt.Fprintf(w, "%s on node %s, from builder %s: found %s, and chose %s for removal.\n",
				source.HostPath, source.Node, source.Pod, cacheAmount(r.Report.Found), cacheRemoval(r.Report.CacheFigures))
		}
		showCacheWarnings(w, r.Report.CacheFigures)
	})
}

const cacheScreenful = 100

// cacheListing is a report together with its entries, or with the largest of them.
type cacheListing struct {
	api.CacheReport
	Entries []api.CacheEntry `json:"entries"`
}

// operateAndList runs an operation like operate, and also prints the entries that it found or removed.
func (c *cacheRun) operateAndList(ctx context.Context, request api.Request) error {
	if c.flags.detach {
		return c.operate(ctx, c.flags, request)
	}
	raw, err := c.run(ctx, c.flags.id, request)
	if err != nil {
		return err
	}
	most := cacheScreenful
	if c.format == "json" {
		most = math.MaxInt
	}
	// The context is canceled if the user pressed Ctrl-C, but what the operation did until then must still be shown.
	result, err := c.listing(context.WithoutCancel(ctx), raw, most)
	if err != nil {
		return cmp.Or(c.conclude(raw), err)
	}
	return cmp.Or(emit(c.session, result, func(w io.Writer) {
		showCacheEntries(w, result)
		showReport(w, raw)
	}), raw.Err())
}

// listing adds the operation's entries to its result: as many as --top says, or by default up to most.
func (c *cacheRun) listing(ctx context.Context, raw api.RawResult, most int) (api.Result[cacheListing], error) {
	result, err := api.As[cacheListing](raw)
	report := &result.Report
	report.Entries = []api.CacheEntry{}
	report.Warnings, report.Problems = append([]api.Warning{}, report.Warnings...), append([]api.CacheProblem{}, report.Problems...)
	if err != nil || cacheListed(result) == 0 {
		return result, err
	}
	client, err := c.client(ctx)
	if err != nil {
		return result, err
	}
	for entry, err := range starter.Items[api.CacheEntry](ctx, client, result.ID) {
		if err != nil {
			return result, fmt.Errorf("reading the entries of %s: %w", result.ID, err)
		}
		report.Entries = append(report.Entries, entry)
		if len(report.Entries) == cmp.Or(c.top, most) {
			break
		}
	}
	return result, nil
}

func cacheListed(r api.Result[cacheListing]) int64 {
	if r.Operation == api.WorkflowCacheScan {
		return r.Report.Found.Entries
	}
	return r.Report.Removed.Entries
}

func showCacheEntries(w io.Writer, r api.Result[cacheListing]) {
	if len(r.Report.Entries) == 0 {
		return
	}
	header := []string{"NODE", "ENTRY", "SIZE", "FILES", "LAST USED"}
	var rows [][]string
	for _, e := range r.Report.Entries {
		if e.Trimmed {
			e.Name += " (old files)"
		}
		row := []string{e.Source.Node, e.Name, size(e.Bytes), humanize.Comma(e.Files), moment(e.LastUsed)}
		if e.Refusal != "" {
			header, row = append(header[:5], "CANNOT BE REMOVED"), append(row, e.Refusal)
		}
		rows = append(rows, row)
	}
	table(w, header, rows)
	if more := cacheListed(r) - int64(len(rows)); more > 0 {
		fmt.Fprintf(w, "and %s more; add --top -1 to list them all\n", humanize.Comma(more))
	}
}

func cacheAmount(a api.CacheAmount) string {
	return fmt.Sprintf("%s (%s)", counted(a.Entries, "entry"), size(a.Bytes))
}

func cacheRemoval(f api.CacheFigures) string {
	return fmt.Sprintf("%s (%s)", f.Removal(), size(f.Removed.Bytes))
}

func showCacheReport(w io.Writer, r api.Result[api.CacheReport]) {
	report := r.Report
	where := counted(int64(report.Nodes.Total), "node")
	if report.Nodes.Succeeded < report.Nodes.Total {
		where = fmt.Sprintf("%d of %s", report.Nodes.Succeeded, where)
	}
	switch {
	case r.Err() != nil && report.Nodes.Succeeded == 0 && report.Removed == (api.CacheAmount{}):
	case r.Operation == api.WorkflowCacheScan:
		fmt.Fprintf(w, "Found %s on %s. To remove one:\n  drydock cache clean %s --scan %s --entry NAME\n",
			cacheAmount(report.Found), where, r.Target, api.ShellWord(r.ID))
	case report.Nodes.Total == 0:
		fmt.Fprintln(w, "There is nothing to remove.")
	case report.DryRun:
		fmt.Fprintf(w, "Would remove %s on %s.\n", cacheRemoval(report.CacheFigures), where)
		if r.Err() == nil && report.Removed.Entries > 0 {
			fmt.Fprintf(w, "The plan is saved, for: drydock cache clean %s --plan %s\n", r.Target, api.ShellWord(r.ID))
		}
	default:
		fmt.Fprintf(w, "Removed %s on %s.\n", cacheRemoval(report.CacheFigures), where)
	}
	showCacheWarnings(w, report.CacheFigures)
	if report.Nodes.Total > 1 {
		for _, problem := range report.Problems {
			fmt.Fprintf(w, "node %s: %s\n", problem.Node, problem.Message)
		}
	}
}

func showCacheWarnings(w io.Writer, figures api.CacheFigures) {
	showWarnings(w, figures.Warnings)
	if figures.WarningsOmitted > 0 {
		fmt.Fprintf(w, "and %s\n", counted(figures.WarningsOmitted, "more warning"))
	}
	if figures.Leftovers > 0 {
		fmt.Fprintf(w, "The next clean also removes %s whose removal was begun and not finished.\n", counted(figures.Leftovers, "entry"))
	}
}
