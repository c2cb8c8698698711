package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/drydock-ops/drydock/api"
)

// progress shows an operation on standard error: a line for each step, and below them a bar on a
// terminal, or else a line now and then.
type progress struct {
	s        *session
	steps    int
	text     string
	lastLine time.Time
	drawn    bool
}

var stepTitles = map[api.Step]string{
	api.StepStart:          "validating the request and taking the target",
	api.StepDrain:          "closing admission and certifying writers",
	api.StepSubmit:         "creating the suspended Job",
	api.StepVerify:         "comparing with the live source",
	api.StepGrant:          "granting",
	api.StepAwait:          "waiting for the work to end",
	api.StepRestore:        "putting back whatever was paused",
	api.StepNeedsAttention: "waiting for a person",

	api.StepMemberJudge:   "reaching the verdict",
	api.StepMemberMove:    "emptying the member",
	api.StepMemberRelease: "letting the member go",
	api.StepMemberForget:  "waiting for it to stop",

	api.PostgresStepCheck:    "checking the backups and the room",
	api.PostgresStepStop:     "stopping the executor",
	api.PostgresStepStandbys: "emptying the standbys",
	api.PostgresStepMembers:  "waiting for the members to serve the restored data",
	api.PostgresStepDiscard:  "removing the old data",
}

func (p *progress) show(status api.Status) {
	for ; p.steps < len(status.Steps); p.steps++ {
		p.clear()
		step := status.Steps[p.steps].Step
		fmt.Fprintf(p.s.errOut, "%-8s %s\n", step, stepTitles[step])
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
