package cli

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/internal/registry/growth"
	"github.com/drydock-ops/drydock/starter"
)

func init() {
	registerReport(api.WorkflowRegistryUsage, func(w io.Writer, result api.Result[api.RegistryUsageReport]) {
		text, ok := w.(printable)
		if result.Err() == nil {
			usageView{w: w, bars: ok && isTerminal(text.Writer)}.show(result.Report)
		}
		showRequests(w, result.Status, result.Report.Requests)
		showStoreWarnings(w, result.Report.Warnings, result.Report.WarningsOmitted)
	})
}

func registryUsageCommand(s *session) *cobra.Command {
	var flags storeFlags
	var direct lookFlags
	var request api.RegistryUsageRequest
	var top int
	command := &cobra.Command{
		Use: "usage", Short: "Show where the space is, by repository, prefix or tag",
		Long: "Show where a registry's space is, largest first. Nothing is written to the store, and no gate is needed.\n\n" +
			"OWN is what nothing else needs, SHARED is what others need too, and GARBAGE is what no tag needs.",
		Example: "  drydock registry usage\n" +
			"  drydock registry usage registry/registry\n" +
			"  drydock registry usage demo --repo team/app\n" +
			"  drydock registry usage --root /var/lib/registry -o json",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if top < 0 {
				return api.BadInput("--top cannot be negative; use 0 to show every row")
			}
			if top == 0 || s.format == "json" && !command.Flags().Changed("top") {
				top = math.MaxInt
			}
			if direct.chosen {
				return s.lookUsage(ctx, direct, request, top)
			}
			request.Target = flags.target
			if flags.root == "" {
				return operateInFull(ctx, s, flags.startFlags, request,
					func(c *starter.Client, result api.Result[api.RegistryUsageReport]) (api.RegistryUsageReport, error) {
						report, err := c.FullUsage(ctx, result)
						return largestRows(report, top), err
					})
			}
			return concludeHere(ctx, s, flags, api.WorkflowRegistryUsage,
				func(progress func(api.Progress)) (api.RegistryUsageReport, error) {
					report, err := registry.Usage(ctx, flags.root, registry.UsageOptions{
						Repos: request.Repos, KeepUntagged: request.KeepUntagged,
					}, progress)
					if err == nil {
						compareWithEarlierRuns(rootIdentity(flags.root), request, &report)
					}
					return largestRows(report, top), err
				})
		},
	}
	flags.add(command, false)
	direct.add(command, &flags)
	command.Flags().StringArrayVar(&request.Repos, "repo", nil,
		"show the tags of the repositories with this name, or that match this `REGEX`; repeatable")
	command.Flags().BoolVar(&request.KeepUntagged, "keep-untagged", false, "count manifests that have no tag as live")
	command.Flags().IntVar(&top, "top", 20, "show only the `N` largest rows of each table, or all for 0; JSON has all unless this is given")
	addGrowthFlags(s, command, &request)
	return command
}

func largestRows(r api.RegistryUsageReport, most int) api.RegistryUsageReport {
	if r.Growth != nil && most < len(r.Repositories) {
		r.Repositories, r.Prefixes = growth.ByChange(r.Repositories), growth.ByChange(r.Prefixes)
	}
	keepFirst(&r.Repositories, &r.RepositoriesOmitted, most)
	keepFirst(&r.Prefixes, &r.PrefixesOmitted, most)
	keepFirst(&r.Tags, &r.TagsOmitted, most)
	return r
}

// keepFirst shortens a list, and adds the rows that it cuts to the count of omitted ones.
func keepFirst[Row any](list *[]Row, omitted *int64, most int) {
	if cut := len(*list) - most; cut > 0 {
		*list, *omitted = (*list)[:most], *omitted+int64(cut)
	}
}

// usageView prints a usage report as text.
type usageView struct {
	w    io.Writer
	bars bool
}

func (v usageView) show(r api.RegistryUsageReport) {
	v.showTotals(r.Totals, r.Volume)
	showRows := v.showRepositories
	if r.Growth != nil {
		fmt.Fprintln(v.w, strings.Join(growth.Sentences(r), "\n"))
		showRows = growthView{usageView{w: v.w}, *r.Growth}.showRepositories
	}
	// If every prefix has only one repository, the two tables would say the same.
	if int64(len(r.Prefixes))+r.PrefixesOmitted < int64(len(r.Repositories))+r.RepositoriesOmitted {
		showRows("PREFIX", r.Prefixes, r.PrefixesOmitted)
	}
	showRows("REPOSITORY", r.Repositories, r.RepositoriesOmitted)
	v.showTags(r.Tags, r.TagsOmitted)
	switch {
	case r.Totals.Repositories == 0:
	case r.PullsKnownSince.IsZero():
		fmt.Fprintln(v.w, "\nPulls may be missing, because only Drydock's gate records them, and this store has no record of one.")
	default:
		fmt.Fprintf(v.w, "\nPulls are known since %s.\n", moment(r.PullsKnownSince))
	}
}

func (v usageView) showTotals(t api.StoreSpace, volume *api.VolumeSpace) {
	fmt.Fprintf(v.w, "The store holds %s, in %s with %s.\n", size(t.Bytes), counted(t.Repositories, "repository"), counted(t.Tags, "tag"))
	for _, part := range []struct {
		bytes   int64
		meaning string
	}{
		{t.OwnBytes, "is live in one repository"},
		{t.SharedBytes, "is live and shared between repositories"},
		{t.GarbageBytes - t.UnlinkedBytes, `is garbage; "drydock registry gc" frees it unless it is recent or in use`},
		{t.UnlinkedBytes, `is garbage that belongs to no repository; "drydock registry gc" frees it unless it is recent`},
		{t.SetAsideBytes, `is set aside for undo; "drydock registry gc" with --purge-undo frees it`},
		{t.UploadBytes, `is unfinished uploads; "drydock registry gc" frees those that are abandoned`},
		{t.InDoubtBytes, "is kept because of a problem that the warnings describe"},
	} {
		if part.bytes > 0 {
			fmt.Fprintf(v.w, "%10s %s\n", size(part.bytes), part.meaning)
		}
	}
	if volume == nil {
		return
	}
	used := volume.CapacityBytes - volume.FreeBytes
	fmt.Fprintf(v.w, "The volume is %.0f%% full, with %s free of %s.",
		100*float64(used)/float64(volume.CapacityBytes), size(volume.FreeBytes), size(volume.CapacityBytes))
	if other := used - t.Bytes; other > 0 {
		fmt.Fprintf(v.w, " Directories, links and other files take %s.", size(other))
	}
	fmt.Fprintln(v.w)
}

func (v usageView) showRepositories(title string, all []api.RepositorySpace, omitted int64) {
	uploads := slices.ContainsFunc(all, func(r api.RepositorySpace) bool { return r.UploadBytes > 0 })
	cells := func(name, own, shared, garbage, upload string, rest ...string) []string {
		if uploads {
			return append([]string{name, own, shared, garbage, upload}, rest...)
		}
		return append([]string{name, own, shared, garbage}, rest...)
	}
	var rows [][]string
	for _, r := range all {
		row := cells(r.Name, size(r.OwnBytes), size(r.SharedBytes), size(r.GarbageBytes),
			size(r.UploadBytes), humanize.Comma(r.Tags), howLongAgo(r.LastPush), howLongAgo(r.LastPull))
		rows = append(rows, v.withBar(row, all[0].Bytes(), r.OwnBytes, r.SharedBytes, r.GarbageBytes+r.UploadBytes))
	}
	v.table(cells(title, "OWN", "SHARED", "GARBAGE", "UPLOADS", "TAGS", "LAST PUSH", "LAST PULL"), "█ own ▒ shared ░ rest", rows, omitted)
}

func (v usageView) showTags(all []api.TagSpace, omitted int64) {
	var rows [][]string
	for _, t := range all {
		row := []string{
			t.Repository + ":" + t.Tag, abbreviatedDigest(t.Digest), size(t.OwnBytes),
			size(t.SharedBytes), howLongAgo(t.LastPush), howLongAgo(t.LastPull),
		}
		rows = append(rows, v.withBar(row, all[0].Bytes(), t.OwnBytes, t.SharedBytes, 0))
	}
	v.table([]string{"TAG", "DIGEST", "OWN", "SHARED", "LAST PUSH", "LAST PULL"}, "█ own ▒ shared", rows, omitted)
}

func (v usageView) table(header []string, legend string, rows [][]string, omitted int64) {
	if len(rows) == 0 {
		return
	}
	if v.bars {
		header = append(header, legend)
	}
	fmt.Fprintln(v.w)
	table(v.w, header, rows)
	if omitted > 0 {
		fmt.Fprintf(v.w, "and %d more; \"drydock registry usage\" with --top 0 lists them\n", omitted)
	}
}

// withBar adds a bar of three segments to a row. The bar of the largest row has the full width.
func (v usageView) withBar(row []string, largest, own, shared, rest int64) []string {
	const width = 20
	if !v.bars || largest == 0 {
		return row
	}
	// Each segment's end is rounded, and not its length, so that the errors do not add up.
	end := func(bytes int64) int { return int(math.Round(width * float64(bytes) / float64(largest))) }
	first, second, third := end(own), end(own+shared), end(own+shared+rest)
	return append(row, strings.Repeat("█", first)+strings.Repeat("▒", second-first)+strings.Repeat("░", third-second))
}

func howLongAgo(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return humanize.Time(t)
}
