package arangodb

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/drydock-ops/drydock/internal/member"
)

// cleanOut returns the progress of a DB-Server's clean-out. It reads the jobs before the shards, so that a job that
// finishes between the two reads is not mistaken for one that was lost.
func (c *cluster) cleanOut(ctx context.Context, id, move string) (p member.Progress, err error) {
	open, err := c.openJobs(ctx, id)
	if err != nil {
		return p, err
	}
	var state, reason string
	if len(open) == 0 && move != "" {
		if state, reason, err = c.job(ctx, move); err != nil {
			return p, err
		}
	}
	cleaned, err := c.cleaned(ctx)
	if err != nil {
		return p, err
	}
	all, err := c.placement(ctx)
	if err != nil {
		return p, err
	}
	p.Left = c.held(all, id)
	switch {
	case slices.Contains(cleaned, id) && p.Left == 0:
		p.Empty = true
	case slices.Contains(cleaned, id) || state == "Finished":
		// A job chooses its moves once and never checks the placement again, so a finished job does not prove the
		// server empty.
		p.Moving, p.Waiting = true, fmt.Sprintf("the clean-out has finished, and the server is still listed for %d shards", p.Left)
	case len(open) > 0 || state == "ToDo" || state == "Pending":
		p.Moving = true
		p.Waiting, err = c.frozen(ctx)
	case state == "Failed":
		p.Failure = fmt.Sprintf("clean-out job %s failed: %.500s", move, cmp.Or(reason, "ArangoDB gives no reason"))
	case move != "":
		p.Failure = fmt.Sprintf("clean-out job %s is no longer known to ArangoDB, and the server is not cleaned out", move)
	}
	return p, err
}

// job returns the state of an Agency job. The state is "" if the job is unknown or was pruned, which means neither
// success nor failure.
func (c *cluster) job(ctx context.Context, id string) (state, reason string, err error) {
	var flat struct {
		Status, Reason string
		// Job is a string with the job's ID, except on older servers, where it is an object that holds the reason.
		Job json.RawMessage
	}
	if err := c.admin(ctx, "queryAgencyJob?id="+url.QueryEscape(id), nil, &flat); err != nil && status(err) != http.StatusNotFound {
		return "", "", err
	}
	var nested struct{ Reason string }
	_ = json.Unmarshal(flat.Job, &nested) // This fails on newer servers, whose reason is in flat.Reason.
	return flat.Status, cmp.Or(flat.Reason, nested.Reason), nil
}
