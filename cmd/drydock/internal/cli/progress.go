package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/drydock-ops/drydock/api"
)

// progress shows a running operation on standard error, with one line for each step. On a terminal it draws a progress
// bar below those lines. Elsewhere it prints the progress at most once every five seconds.
type progress struct {
	s        *session
	steps    int
	text     string
	lastLine time.Time
	drawn    bool
}

// stepTitles must be true of every run, including a dry run or an online collection, which pause nothing.
var stepTitles = map[api.Step]string{
	api.StepStart:          "checking the request and reserving the target",
	api.StepPlan:           "making the plan with a dry run",
	api.StepApproval:       "waiting for approval, with nothing paused",
	api.StepDrain:          "inspecting the target, and pausing its writers only if this run needs that",
	api.StepSubmit:         "creating the Job, suspended",
	api.StepVerify:         "checking that the Job still matches the target",
	api.StepGrant:          "allowing the Job's pod to start",
	api.StepAwait:          "waiting for the work to finish",
	api.StepRestore:        "cleaning up, and resuming anything that was paused",
	api.StepNeedsAttention: "waiting for a person to decide",

	api.StepMemberJudge:   "deciding whether the member can leave safely",
	api.StepMemberMove:    "moving the member's data to the other members",
	api.StepMemberRelease: "allowing the member's pod to stop",
	api.StepMemberReplace: "joining the replacement",
	api.StepMemberForget:  "waiting for the member to stop",

	api.PostgresStepCheck:    "checking the backups and the free disk space",
	api.PostgresStepStop:     "stopping the pod that ran the restore",
	api.PostgresStepStandbys: "emptying the standbys' data directories",
	api.PostgresStepMembers:  "waiting for the members to serve the restored data",
	api.PostgresStepDiscard:  "removing the old data",
}

// ownTitles replaces stepTitles for the operations that share the names of the steps, but run no Job and pause nothing.
var ownTitles = map[string]map[api.Step]string{
	api.WorkflowAppRecord:    {api.StepVerify: "looking the objects up and recording them", api.StepRestore: "releasing the app"},
	api.WorkflowAppReconcile: {api.StepVerify: "comparing the inventory with the cluster", api.StepRestore: "releasing the app"},
	api.WorkflowAppPreview: {
		api.StepStart:   "checking the request",
		api.StepVerify:  "reading the cluster and making the plan",
		api.StepRestore: "storing the result",
	},
	api.WorkflowAppDelete: {
		api.StepVerify:  "reading the cluster and checking the plan",
		api.StepGrant:   "accepting the plan",
		api.StepAwait:   "deleting the plan's objects, wave by wave",
		api.StepRestore: "recording what is gone, and releasing the app",
	},
}

func (p *progress) show(status api.Status) {
	for ; p.steps < len(status.Steps); p.steps++ {
		p.clear()
		step := status.Steps[p.steps].Step
		fmt.Fprintf(p.s.errOut, "%-8s %s\n", step, cmp.Or(ownTitles[status.Operation][step], stepTitles[step]))
	}
	text := status.Waiting
	if status.Progress != nil && text == "" {
		text = bar(*status.Progress) + status.Progress.String()
		if status.Progress.Bytes > 0 {
			text += ", " + size(status.Progress.Bytes)
		}
	}
	switch {
	case isTerminal(p.s.rawErr):
		p.draw(text)
	case status.Step == api.StepApproval && text != "" && text != p.text:
		fmt.Fprintf(p.s.errOut, "%-8s %s\n", "", text)
		p.text = text
	case p.lastLine.IsZero():
		p.lastLine = time.Now()
	case text != "" && text != p.text && time.Since(p.lastLine) > 5*time.Second:
		fmt.Fprintf(p.s.errOut, "%-8s %s\n", "", text)
		p.text, p.lastLine = text, time.Now()
	}
}

func (p *progress) draw(text string) {
	line := []rune(strings.ReplaceAll(fmt.Sprintf("%-8s %s", "", text), "\n", " "))
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		line = line[:min(len(line), width-1)]
	}
	p.clear()
	fmt.Fprint(p.s.errOut, string(line))
	p.drawn = true
}

func (p *progress) clear() {
	if p.drawn {
		fmt.Fprint(p.s.rawErr, "\r\x1b[K")
		p.drawn = false
	}
}

func bar(p api.Progress) string {
	const width = 24
	if p.Total <= 0 {
		return ""
	}
	full := int(width * min(max(p.Done, 0), p.Total) / p.Total)
	return "[" + strings.Repeat("#", full) + strings.Repeat("-", width-full) + "] "
}
