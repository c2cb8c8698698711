package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/drydock-ops/drydock/api"
)

func (c *collection) canAnswer() bool { return c.flags.yes || isTerminal(c.in) }

// asAsked returns the part of a plan that the question is about. Without anybody to ask, untagged images are left to the rules.
func (c *collection) asAsked(plan api.Result[api.RegistryGCReport]) api.Result[api.RegistryGCReport] {
	if !c.canAnswer() {
		plan.Report.Untagged = api.UntaggedImages{}
	}
	return plan
}

// approve says what the collection does beyond removing garbage, and asks one question about all of it. If it does
// nothing more, approve does not ask.
func (c *collection) approve(ctx context.Context, plan api.Result[api.RegistryGCReport], listed expired) error {
	plan = c.asAsked(plan)
	c.request.Yes = c.request.Yes && c.canAnswer()
	c.showPlanList(c.errOut, plan, listed)
	var acts []string
	if c.request.Stop {
		fmt.Fprintf(c.errOut, "The registry of target %s will be down for pulls and pushes until the collection ends.\n", c.request.Target)
		acts = append(acts, "stop the registry")
	}
	if plan.Report.Removed.Tags > 0 {
		acts = append(acts, "remove "+counted(plan.Report.Removed.Tags, "tag"))
	}
	if plan.Report.Untagged.Images > 0 {
		act := "remove " + counted(plan.Report.Untagged.Images, "untagged image")
		if unsure := plan.Report.Untagged.MaybePulled; unsure > 0 {
			act += fmt.Sprintf(" (%d of which may have been pulled in the last 30 days)", unsure)
		}
		acts = append(acts, act)
	}
	undo := plan.Report.Undo
	if undo != nil && undo.GaveWay > 0 && c.canAnswer() {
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
