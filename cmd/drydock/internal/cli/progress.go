package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/drydock-ops/drydock/api"
)

// Where there is no terminal, the first line of progress comes after firstLine, and later ones at most every nextLine.
const firstLine, nextLine = time.Second, 5 * time.Second

// quietRead is how long an operation that only reads prints nothing there, so that it usually prints only its answer.
const quietRead = 15 * time.Second

// progressLine shows a running operation on standard error. On a terminal it is one line that is overwritten, and gone
// when the answer comes. Elsewhere it prints a line now and then, and also each step of an operation that changes something.
type progressLine struct {
	s *session
	// reads is set once the operation is known to change nothing.
	reads bool
	// steps counts the steps that have been shown, and title describes the latest.
	steps int
	title string
	// text is the last line, and due is when the next may be printed.
	text  string
	due   time.Time
	drawn bool
}

// stepTitles must be true of every run, including a dry run or an online collection, which pause nothing.
var stepTitles = map[api.Step]string{
	api.StepStart:          "checking the request and reserving the target",
	api.StepPlan:           "making the plan",
	api.StepApproval:       "waiting for approval or an override, with nothing paused",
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
	api.WorkflowAppPurge:     {api.StepAwait: "going through the held volumes and saved objects", api.StepRestore: "releasing the app"},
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

// readingWorkflows change nothing, although they are not dry runs.
var readingWorkflows = []string{api.WorkflowRegistryCheck, api.WorkflowRegistryUsage, api.WorkflowCacheScan, api.WorkflowAppPreview}

func onlyReads(status api.Status) bool {
	return status.DryRun || slices.Contains(readingWorkflows, status.Operation)
}

// asksOnlyToRead relies on every kind of request having the same names for these fields.
func asksOnlyToRead(request api.Request) bool {
	var asked struct{ DryRun, List bool }
	encoded, err := json.Marshal(request)
	if err != nil || json.Unmarshal(encoded, &asked) != nil {
		return false
	}
	return onlyReads(api.Status{Operation: request.Workflow(), DryRun: asked.DryRun || asked.List})
}

func (p *progressLine) show(status api.Status) {
	p.showSteps(status)
	if p.due.IsZero() {
		p.due = time.Now().Add(firstLine)
		if p.reads {
			p.due = time.Now().Add(quietRead)
		}
	}
	text := describeActivity(status)
	line := stepLine(status.Step, cmp.Or(text, p.title))
	if p.reads {
		line = text
	}
	switch {
	case isTerminal(p.s.rawErr):
		p.draw(cmp.Or(line, p.title))
	case line == "" || line == p.text:
	case !time.Now().Before(p.due), status.Step == api.StepApproval && text != "":
		p.print(line)
		p.due = time.Now().Add(nextLine)
	}
}

func (p *progressLine) showSteps(status api.Status) {
	p.reads = p.reads || onlyReads(status)
	terminal := isTerminal(p.s.rawErr)
	if !terminal && status.Step == api.StepStart {
		return // The status does not yet say whether this is a dry run.
	}
	for ; p.steps < len(status.Steps); p.steps++ {
		step := status.Steps[p.steps].Step
		p.title = cmp.Or(ownTitles[status.Operation][step], stepTitles[step])
		switch {
		case p.reads:
		case terminal:
			p.draw(stepLine(step, p.title))
		default:
			p.print(stepLine(step, p.title))
		}
	}
}

// describeActivity says how far the current step is and what it waits for, or returns "".
func describeActivity(status api.Status) string {
	// From the restore step on, the progress is that of the work that has ended.
	if status.Progress == nil || status.Step == api.StepRestore || status.Step == api.StepNeedsAttention {
		return status.Waiting
	}
	text := bar(*status.Progress) + status.Progress.String()
	if status.Progress.Bytes > 0 {
		text += " (" + size(status.Progress.Bytes) + " so far)"
	}
	if status.Waiting != "" {
		text += ": " + status.Waiting
	}
	return text
}

// stepLine puts the step before a text. Work in this process has no steps.
func stepLine(step api.Step, text string) string {
	if step == "" || text == "" {
		return text
	}
	return fmt.Sprintf("%-8s %s", step, text)
}

func (p *progressLine) print(line string) {
	fmt.Fprintln(p.s.errOut, line)
	p.text = line
}

func (p *progressLine) draw(text string) {
	line := []rune(strings.ReplaceAll(text, "\n", " "))
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		line = line[:min(len(line), width-1)]
	}
	p.clear()
	fmt.Fprint(p.s.errOut, string(line))
	p.drawn = true
}

func (p *progressLine) clear() {
	if p.drawn {
		fmt.Fprint(p.s.rawErr, "\r\x1b[K")
		p.drawn = false
	}
}

func bar(p api.Progress) string {
	const width = 10 // A wider bar would push the estimate off a terminal of 80 columns.
	if p.Total <= 0 {
		return ""
	}
	full := int(width * min(max(p.Done, 0), p.Total) / p.Total)
	return "[" + strings.Repeat("#", full) + strings.Repeat("-", width-full) + "] "
}
