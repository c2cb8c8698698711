package misread

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
)

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// grammar describes the valid names of one kind.
type grammar struct {
	noun, description string
	// first has the characters that can begin a name or follow a slash, and rest those that can stand elsewhere.
	first, rest string
}

var (
	tagNames = grammar{
		noun: "tag", first: alphanumerics + "_", rest: alphanumerics + "_.-",
		description: "a tag has only letters, digits, '_', '.' and '-', and begins with neither of the last two",
	}
	repositoryNames = grammar{
		noun: "repository", first: alphanumerics, rest: alphanumerics + "_.-/",
		description: "a repository's name has only letters, digits, '_', '.' and '-', with single slashes between its parts, " +
			"and no host's port or tag",
	}
)

// coverage says which valid names a pattern matches.
type coverage int

const (
	someNames coverage = iota
	noName
	everyName
)

// maxSteps bounds the work on one pattern. One that needs more is taken as it is written.
const maxSteps = 2_000_000

// position is how far a match has come after some beginning of a name.
type position struct {
	// last stands for the latest character, and is -1 before the first.
	last    rune
	threads []uint32
}

// reach runs a pattern on all valid names at once. Beginnings that lead to the same position are followed only once, so
// the search ends. With search, a match anywhere in the name counts.
func (g grammar) reach(re *syntax.Regexp, search bool) coverage {
	if search {
		anything := &syntax.Regexp{Op: syntax.OpStar, Sub: []*syntax.Regexp{{Op: syntax.OpAnyChar}}}
		re = &syntax.Regexp{Op: syntax.OpConcat, Sub: []*syntax.Regexp{anything, re, anything}}
	}
	program, err := syntax.Compile(re.Simplify())
	if err != nil {
		return someNames
	}
	found, seen := map[bool]bool{}, map[string]bool{}
	queue := []position{{last: -1, threads: []uint32{uint32(program.Start)}}}
	for steps := 0; len(queue) > 0; queue = queue[1:] {
		at, characters := queue[0], g.first
		if at.last != -1 && at.last != '/' {
			characters = g.rest
			found[at.matches(program)] = true
		}
		steps += len(characters) * len(program.Inst)
		if len(found) == 2 || steps > maxSteps {
			return someNames
		}
		for _, character := range characters {
			next := at.after(program, character)
			if key := fmt.Sprint(next.last, next.threads); !seen[key] {
				seen[key], queue = true, append(queue, next)
			}
		}
	}
	if found[true] {
		return everyName
	}
	return noName
}

func (p position) matches(program *syntax.Prog) bool {
	return slices.ContainsFunc(p.ready(program, -1), func(i *syntax.Inst) bool { return i.Op == syntax.InstMatch })
}

func (p position) after(program *syntax.Prog, character rune) position {
	// Only the class of the latest character matters: \b looks at it, and the grammar looks for a slash.
	next := position{last: 'a'}
	if strings.ContainsRune(".-/", character) {
		next.last = character
	}
	for _, instruction := range p.ready(program, character) {
		if instruction.Op != syntax.InstMatch && instruction.MatchRune(character) {
			next.threads = append(next.threads, instruction.Out)
		}
	}
	slices.Sort(next.threads)
	next.threads = slices.Compact(next.threads)
	return next
}

// ready follows the threads to the instructions that read a character or end the match. At the name's end, next is -1.
func (p position) ready(program *syntax.Prog, next rune) (ready []*syntax.Inst) {
	seen := make([]bool, len(program.Inst))
	for pending := slices.Clone(p.threads); len(pending) > 0; pending = pending[1:] {
		if seen[pending[0]] {
			continue
		}
		seen[pending[0]] = true
		switch instruction := &program.Inst[pending[0]]; instruction.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, instruction.Out, instruction.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, instruction.Out)
		case syntax.InstEmptyWidth:
			if instruction.MatchEmptyWidth(p.last, next) {
				pending = append(pending, instruction.Out)
			}
		case syntax.InstFail:
		default:
			ready = append(ready, instruction)
		}
	}
	return ready
}
