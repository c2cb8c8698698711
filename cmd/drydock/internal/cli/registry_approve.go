package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

// excerpt is as much of a plan's list as a question needs.
type excerpt struct{ tags, untagged sample }

// sample counts the entries of one kind, and keeps a screenful of them.
type sample struct {
	count int64
	first []api.ExpiredTag
}

func (e *excerpt) add(item api.ExpiredTag) {
	const screenful = 50
	s := &e.tags
	if item.Tag == "" {
		s = &e.untagged
	}
	s.count++
	if len(s.first) < screenful {
		s.first = append(s.first, item)
	}
}

// storedExcerpt reads only the start of a long list, because each page takes a workflow. The report has the counts.
func storedExcerpt(ctx context.Context, client *starter.Client, plan api.Result[api.RegistryGCReport]) (e excerpt, err error) {
	const enough = 10 * api.MaxPageSize
	listed, err := storedExpired(ctx, client, plan, enough)
	for _, item := range listed {
		e.add(item)
	}
	if len(listed) == enough {
		e.tags.count, e.untagged.count = plan.Report.Removed.Tags, plan.Report.Untagged.Images
	}
	return e, err
}

// approve says what the collection does beyond removing garbage, and asks one question about all of it. If it does
// nothing more, approve does not ask.
func (c *collection) approve(ctx context.Context, plan api.Result[api.RegistryGCReport], listed excerpt) error {
	answered := c.flags.yes || isTerminal(c.in)
	if !answered {
		c.request.Yes, listed.untagged = false, sample{} // Without anybody to ask, untagged images are left to the rules.
	}
	c.showExcerpt(plan.Status, listed)
	var acts []string
	if c.request.Stop {
		fmt.Fprintf(c.errOut, "The registry of target %s will be down for pulls and pushes until the collection ends.\n", c.request.Target)
		acts = append(acts, "stop the registry")
	}
	if listed.tags.count > 0 {
		acts = append(acts, "remove "+counted(listed.tags.count, "tag"))
	}
	if listed.untagged.count > 0 {
		act := "remove " + counted(listed.untagged.count, "untagged image")
		if unsure := plan.Report.Untagged.MaybePulled; unsure > 0 {
			act += fmt.Sprintf(" (%d of which may have been pulled in the last 30 days)", unsure)
		}
		acts = append(acts, act)
	}
	undo := plan.Report.Undo
	if undo != nil && undo.GaveWay > 0 && answered {
		acts = append(acts, "give up undoing "+counted(undo.GaveWay, "earlier collection"))
	}
	if c.request.PurgeUndo {
		amount := ""
		if undo != nil && undo.PurgedBytes > 0 {
			amount = " (" + size(undo.PurgedBytes) + ")"
		}
		fmt.Fprintf(c.errOut, "Everything that earlier collections set aside%s will be deleted, "+
			"so \"drydock registry undo\" can no longer put it back.\n", amount)
		acts = append(acts, "give up undoing earlier collections")
	}
	if len(acts) == 0 {
		return nil
	}
	question := english.WordSeries(acts, "and")
	return c.confirm(ctx, c.flags.yes, strings.ToUpper(question[:1])+question[1:]+"?")
}

func (c *collection) showExcerpt(plan api.Status, listed excerpt) {
	shown := slices.Concat(listed.tags.first, listed.untagged.first)
	showExpired(c.errOut, api.Status{DryRun: true, FinishedAt: plan.FinishedAt}, slices.Values(shown))
	more := listed.tags.count + listed.untagged.count - int64(len(shown))
	switch {
	case more <= 0:
	case c.flags.root != "":
		fmt.Fprintf(c.errOut, "  and %d more, which --dry-run lists\n", more)
	default:
		fmt.Fprintf(c.errOut, "  and %d more; to list them all: drydock status %s\n", more, api.ShellWord(plan.ID))
	}
}

// decline prints the result for a plan that the user did not approve, under the ID of its dry run.
func (c *collection) decline(plan api.Status, why *api.Error) error {
	report, err := json.Marshal(nothingCollected())
	if err != nil {
		return err
	}
	return c.finish(api.RawResult{Report: report, Status: api.Status{
		ID: plan.ID, Operation: plan.Operation, Target: plan.Target, Outcome: why.Cause.Outcome(), Cause: why.Cause, Message: why.Message,
	}}, nothingExpired)
}
