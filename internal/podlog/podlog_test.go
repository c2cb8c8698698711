package podlog

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

// stamped returns a line as the kubelet serves it.
func stamped(millisecond int, text string) string {
	return time.UnixMilli(1e12+int64(millisecond)).UTC().Format("2006-01-02T15:04:05.000000000Z ") + text
}

func source(own bool, lines ...string) Source {
	return func(visit func(Line) bool) error { return Scan(strings.NewReader(strings.Join(lines, "")), own, visit) }
}

func tailOf(lines ...string) (tail Tail) {
	tail.Add("main", source(false, lines...))
	return tail
}

func TestTailKeepsTheEndOfALogAndSaysSo(t *testing.T) {
	tail := tailOf(stamped(1, "first\n"), stamped(2, strings.Repeat("x", 5*api.MaxLogBytes)+"\n"), stamped(3, "last \xff"))
	notice, rest, _ := strings.Cut(string(tail.Text()), "\n")
	require.Contains(t, notice, "only the last 256 KiB")
	require.Len(t, rest, api.MaxLogBytes)
	require.True(t, strings.HasSuffix(rest, "x\nlast \xff"))
}

func TestTailLeavesOutOnlyTheItemsOfDrydocksOwnExecutors(t *testing.T) {
	item := `{"n":1,"item":"` + strings.Repeat("x", 2*pieceBytes) + "\"}\n"
	for own, want := range map[bool]string{true: "panic\n", false: item + "panic\n"} {
		var tail Tail
		tail.Add("main", source(own, stamped(1, item), stamped(2, "panic\n")))
		require.Equal(t, want, string(tail.Text()))
	}
}

func TestTailOfFormat1IsRead(t *testing.T) {
	packed, err := os.ReadFile("testdata/format1.gob.gz")
	require.NoError(t, err)
	tail, err := Unpack(packed)
	require.NoError(t, err)
	require.Equal(t, Tail{Format: 1, Containers: []Container{{Name: "main", Cut: true, Problem: "cut off", Lines: []Line{
		{Mark: api.LogMark{UnixNano: 1e18, N: 2}, Text: []byte("last"), Open: true},
	}}}}, tail)

	_, err = Unpack(packed[:len(packed)/2])
	require.ErrorContains(t, err, "damaged")
}

// follower reads parts as starter.Client.FollowLog does.
type follower struct {
	at   api.LogPosition
	text strings.Builder
}

func (f *follower) read(t *testing.T, add func(*Part)) {
	for more := true; more; {
		part := After(f.at)
		add(part)
		require.Less(t, len(part.Text), api.MaxLogBytes+2*pieceBytes)
		f.text.Write(part.Text)
		f.at, more = part.Next, part.More
	}
}

// live serves only the lines that the kubelet would, which are those since the time that the part asks for.
func (f *follower) live(t *testing.T, lines ...string) {
	f.read(t, func(part *Part) {
		since := part.Since("main").Truncate(time.Second)
		var served []string
		for _, line := range lines {
			if stamp, _ := cutStamp([]byte(line), 0); !time.Unix(0, stamp).Before(since) {
				served = append(served, line)
			}
		}
		require.NoError(t, part.AddLive("main", source(false, served...)))
	})
}

func (f *follower) kept(t *testing.T, tail Tail) string {
	packed, err := tail.Pack()
	require.NoError(t, err)
	tail, err = Unpack(packed)
	require.NoError(t, err)
	f.read(t, func(part *Part) { part.AddKept(tail) })
	require.True(t, f.at.Complete)
	return f.text.String()
}

// The lines repeat, share their times, are out of order, and are sometimes longer than a part.
func TestFollowerGetsEachLineOnceFromThePodAndThenFromTheLedger(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		var f follower
		var lines []string
		var want strings.Builder
		now := 0
		for i := range 200 {
			text := fmt.Sprintln("tick", random.IntN(2))
			if i%50 == 7 {
				text = strings.Repeat("x", random.IntN(2*api.MaxLogBytes)) + "\n"
			}
			now += 1000 * random.IntN(2)
			lines = append(lines, stamped(now-1000*random.IntN(3), text))
			want.WriteString(text)
			if i == 150 || i < 190 && random.IntN(10) == 0 {
				f.live(t, append(lines, stamped(now, "half a li"))...)
			}
		}
		got := f.kept(t, tailOf(append(lines, stamped(now, "the end"))...))
		require.True(t, want.String()+"the end" == got, "seed %d: got %d bytes of %d", seed, len(got), want.Len()+len("the end"))
	}
}

func TestFollowerIsToldWhereLinesMayBeMissing(t *testing.T) {
	const missing = "[drydock: " + gap + "]\n"
	var rotated follower
	rotated.live(t, stamped(1, "one\n"))
	rotated.live(t)
	rotated.live(t, stamped(3, "three\n"))
	require.Equal(t, "one\n"+missing+"three\nfour\n", rotated.kept(t, tailOf(stamped(3, "three\n"), stamped(4, "four\n"))))

	long := strings.Repeat("x", 2*tailBytes) + "\n"
	for _, seen := range [][]string{nil, {stamped(1, "one\n")}} {
		var behind follower
		behind.live(t, seen...)
		got := behind.kept(t, tailOf(stamped(1, "one\n"), stamped(2, long), stamped(3, "three\n")))
		require.Equal(t, 1, strings.Count(got, missing))
		require.True(t, strings.HasSuffix(got, "x\nthree\n"))
	}
}

func TestFollowerOfSeveralContainersIsToldWhoseLinesItReads(t *testing.T) {
	var f follower
	f.read(t, func(part *Part) {
		part.Named = true
		require.NoError(t, part.AddLive("first", source(false, stamped(1, "a\n"))))
		require.NoError(t, part.AddLive("second", source(false, stamped(1, "b\n"))))
	})
	var tail Tail
	tail.Add("first", source(false, stamped(1, "a\n")))
	tail.Add("second", source(false, stamped(1, "b\n"), stamped(2, "c")))
	tail.Add("third", func(func(Line) bool) error { return errors.New("it never started") })

	require.Equal(t, "[drydock: container first]\na\n[drydock: container second]\nb\nc\n"+
		"[drydock: the log could not be read: it never started]\n", f.kept(t, tail))
}
