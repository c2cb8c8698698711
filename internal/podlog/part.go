package podlog

import (
	"maps"
	"time"

	"github.com/drydock-ops/drydock/api"
)

// disorder is how far the times in a log may be out of order. The runtime stamps standard output and standard error apart,
// and either may then be written first.
const disorder = 10 * time.Second

const gap = "lines may be missing here, because the kubelet rotated the log, or its pod went before they were read"

// Part is what a follower has not read yet, up to about api.MaxLogBytes.
type Part struct {
	Text []byte
	// Next is where the follower is once it has read Text, and More is set if there was no room for what comes then.
	Next api.LogPosition
	More bool
	// Named makes a line announce each change of container, as a pod with several needs.
	Named bool
}

// After returns an empty part that begins at a position.
func After(at api.LogPosition) *Part {
	marks := map[string]api.LogMark{}
	maps.Copy(marks, at.Marks)
	at.Marks = marks
	return &Part{Next: at}
}

// Since returns the time from which AddLive needs a container's log. It is zero if all of the log is needed.
func (p *Part) Since(container string) time.Time {
	mark := p.Next.Marks[container]
	if mark.UnixNano == 0 {
		return time.Time{}
	}
	return time.Unix(0, mark.UnixNano).Add(-disorder)
}

// AddLive appends the new lines of a container that may still be running.
func (p *Part) AddLive(container string, source Source) error {
	if p.More {
		return nil
	}
	unread := p.unread(container)
	err := source(func(line Line) bool { return !line.Open && unread.visit(line) })
	if err == nil && len(unread.lines) > 0 {
		p.add(container, unread)
	}
	return err
}

// AddKept appends what remains of the log of an executor that has ended.
func (p *Part) AddKept(tail Tail) {
	p.Named = len(tail.Containers) > 1
	for _, c := range tail.Containers {
		unread := p.unread(c.Name)
		if c.Cut {
			unread.found = false
		}
		for _, line := range c.Lines {
			if !unread.visit(line) {
				break
			}
		}
		p.add(c.Name, unread)
		if p.More {
			return
		}
		if c.Problem != "" {
			p.Text = note(p.Text, c.Problem)
		}
	}
	p.Next.Complete = true
}

// AddLost ends a log whose end was not kept.
func (p *Part) AddLost() {
	p.Text, p.Next.Complete = note(p.Text, gap), true
}

func (p *Part) add(container string, u *unread) {
	if p.Named && len(u.lines) > 0 && p.Next.Container != container {
		p.Text, p.Next.Container = note(p.Text, "container "+container), container
	}
	if !u.found {
		p.Text = note(p.Text, gap)
	}
	for _, line := range u.lines {
		p.Text, p.Next.Marks[container] = append(p.Text, line.Text...), line.Mark
	}
	p.More = u.more
}

// unread collects the lines that follow a mark. If the marked line is no longer in the log, they are the lines with a later time.
type unread struct {
	mark        api.LogMark
	room, size  int
	lines       []Line
	found, more bool
}

func (p *Part) unread(container string) *unread {
	mark, begun := p.Next.Marks[container]
	return &unread{mark: mark, found: !begun, room: api.MaxLogBytes - len(p.Text)}
}

func (u *unread) visit(line Line) (goOn bool) {
	later := time.Duration(line.Mark.UnixNano - u.mark.UnixNano)
	sameTime := later == 0 && line.Mark.N > u.mark.N
	switch {
	case line.Mark == u.mark:
		u.lines, u.size, u.found, u.more = nil, 0, true, false
	case !u.found && later <= 0 && !sameTime:
	case u.size < u.room:
		u.lines, u.size = append(u.lines, line), u.size+len(line.Text)
	default:
		u.more = true
		return !u.found && later <= disorder // The marked line may still come.
	}
	return true
}
