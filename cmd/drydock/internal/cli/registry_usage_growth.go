package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry/growth"
	"github.com/drydock-ops/drydock/internal/registry/store"
)

// addGrowthFlags gives the usage command --since and -o html. The command must have its RunE.
func addGrowthFlags(s *session, command *cobra.Command, request *api.RegistryUsageRequest) {
	command.Flags().Var(&request.Since, "since", "show the growth since an earlier run of about this long ago, such as 30d")
	command.Example += "\n  drydock registry usage demo --since 30d\n  drydock registry usage demo -o html > usage.html"
	output := addPageFormat(s, command)
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if command.Flags().Changed("since") && request.Since == 0 {
			return api.BadInput("--since cannot be zero; write it like 30d, or leave it out")
		}
		if !output.html {
			return run(command, args)
		}
		if detach, _ := command.Flags().GetBool("detach"); detach {
			return api.BadInput("-o html needs the result, and --detach does not wait for it; leave one of them out")
		}
		request.Since = cmp.Or(request.Since, pagePeriod)
		return s.printUsagePage(func() error { return run(command, args) })
	}
}

// compareWithEarlierRuns does for a command without a worker what the ledger does for a target: it adds the growth that the
// request asks for to a complete report, and keeps the report for later runs. identity tells the registry from any other.
func compareWithEarlierRuns(identity string, request api.RegistryUsageRequest, report *api.RegistryUsageReport) {
	now, whole := time.Now(), len(request.Repos) == 0
	history, err := growth.HistoryOf(identity)
	var earlier *growth.Measurement
	var unread, unwritten error
	if err == nil && request.Since > 0 {
		earlier, unread = history.Earlier(now, request.Since.Std())
	}
	if err == nil && whole {
		unwritten = history.Record(growth.Of(*report, now))
	}
	if request.Since == 0 {
		return // A machine with no home directory to write in can still measure a store.
	}
	growth.Add(report, earlier, now, whole)
	if err := cmp.Or(err, unread, unwritten); err != nil {
		report.Warnings = append(report.Warnings, api.Warning{Path: "since", Message: err.Error()})
	}
}

// rootIdentity is the same for the usual ways to write one root, which must be one that has been read.
func rootIdentity(text string) string {
	root, _ := store.ParseRoot(text)
	if root.InBucket() {
		server := cmp.Or(root.EndpointURL(), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
		return strings.Join([]string{server, root.Bucket, root.Dir}, "\n")
	}
	absolute, _ := filepath.Abs(text)
	resolved, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(resolved, text)
}

// growthView prints the rows of a usage report that has a growth.
type growthView struct {
	usageView
	store api.StoreGrowth
}

func (v growthView) showRepositories(title string, all []api.RepositorySpace, omitted int64) {
	var rows [][]string
	for _, r := range growth.ByChange(all) {
		rows = append(rows, []string{r.Name, size(r.Bytes()), growth.Change(r), growth.Rate(r, v.store), humanize.Comma(r.Tags)})
	}
	v.table([]string{title, "SIZE", "GROWTH", "A DAY", "TAGS"}, "", rows, omitted)
}
