package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
)

// approve says what the collection does beyond removing garbage, and asks one question about all of it. If it does
// nothing more, approve does not ask.
func (c *collection) approve(ctx context.Context, plan api.Result[api.RegistryGCReport], listed []api.ExpiredTag) error {
	tags, untagged := splitExpired(listed)
	if !c.flags.yes && !isTerminal(c.in) {
		c.request.Yes, untagged = false, nil // Without anybody to ask, untagged images are left to the rules.
	}
	const screenful = 50
	shown := slices.Concat(tags[:min(len(tags), screenful)], untagged[:min(len(untagged), screenful)])
	showExpired(c.errOut, plan.Status, true, shown)
	if more := len(tags) + len(untagged) - len(shown); more > 0 && c.flags.root != "" {
		fmt.Fprintf(c.errOut, "  and %d more, which --dry-run lists\n", more)
	} else if more > 0 {
		fmt.Fprintf(c.errOut, "  and %d more; to list them all: drydock status %s\n", more, api.ShellWord(plan.ID))
	}
	var acts []string
	if c.request.Stop {
		fmt.Fprintf(c.errOut, "The registry of target %s will be down for pulls and pushes until the collection ends.\n", c.request.Target)
		acts = append(acts, "stop the registry")
	}
	if len(tags) > 0 {
		acts = append(acts, "remove "+counted(int64(len(tags)), "tag"))
	}
	if len(untagged) > 0 {
		act := "remove " + counted(int64(len(untagged)), "untagged image")
		if unsure := plan.Report.Untagged.MaybePulled; unsure > 0 {
			act += fmt.Sprintf(" (%d of which may have been pulled in the last 30 days)", unsure)
		}
		acts = append(acts, act)
	}
	if undo := plan.Report.Undo; undo != nil && undo.GaveWay > 0 && (c.flags.yes || isTerminal(c.in)) {
		acts = append(acts, "give up undoing "+counted(undo.GaveWay, "earlier collection"))
	}
	if c.request.PurgeUndo {
		amount := ""
		if undo := plan.Report.Undo; undo != nil && undo.PurgedBytes > 0 {
			amount = " (" + size(undo.PurgedBytes) + ")"
		}
		fmt.Fprintf(c.errOut, "Everything that earlier collections set aside%s will be deleted, so \"drydock registry undo\" can no longer put it back.\n", amount)
		acts = append(acts, "give up undoing earlier collections")
	}
	if len(acts) == 0 {
		return nil
	}
	question := english.WordSeries(acts, "and")
	return c.confirm(ctx, c.flags.yes, strings.ToUpper(question[:1])+question[1:]+"?")
}

// decline prints the result for a plan that the user did not approve, under the ID of its dry run.
func (c *collection) decline(plan api.Status, why *api.Error) error {
	report, err := json.Marshal(nothingCollected())
	if err != nil {
		return err
	}
	return c.conclude(api.RawResult{Report: report, Status: api.Status{
		ID: plan.ID, Operation: plan.Operation, Target: plan.Target, Outcome: why.Cause.Outcome(), Cause: why.Cause, Message: why.Message,
	}})
}
