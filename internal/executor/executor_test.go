package executor_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/longlist"
)

type input struct {
	Keep bool
	Plan []byte `json:",omitempty"`
}

func random(bytes int) []byte {
	data := make([]byte, bytes)
	_, _ = rand.Read(data) // It never fails.
	return data
}

// readLog puts a result together from what a worker followed, and from the file that the kubelet has in the end.
func readLog(t *testing.T, followed, file string, proof *executor.Termination) (json.RawMessage, []json.RawMessage, error) {
	t.Helper()
	var transcript executor.Transcript
	require.NoError(t, transcript.Follow(strings.NewReader(followed), func(api.Progress) {}))
	require.NoError(t, transcript.Read(strings.NewReader(file)))
	return transcript.Result(proof.Receipt())
}

func run[Sent any](t *testing.T, sent Sent, work executor.Work[input]) (*executor.Termination, string) {
	dir, log := t.TempDir(), new(bytes.Buffer)
	packed, err := executor.Pack(sent)
	require.NoError(t, err)
	for i, part := range executor.Parts(packed) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, executor.PartFile(i)), part, 0o600))
	}
	files := executor.Files{InputDir: dir, Receipt: filepath.Join(dir, "receipt"), Volume: dir, Log: log}
	_ = executor.Run(t.Context(), files, work) // the receipt has the error
	message, err := os.ReadFile(files.Receipt)
	require.NoError(t, err)
	require.LessOrEqual(t, len(message), 4096)
	return &executor.Termination{Ran: true, Message: string(message)}, log.String()
}

func TestTheReceiptVouchesForTheLog(t *testing.T) {
	proof, log := run(t, input{Keep: true}, func(_ context.Context, in input, progress func(api.Progress)) (executor.Output, error) {
		progress(api.Progress{Phase: "scan"})
		return executor.Output{Report: in, Items: longlist.Of(slices.Values([]string{"a", "b"}))}, nil
	})
	require.Nil(t, proof.Err(false))
	require.NotNil(t, proof.Receipt().FreeBytesAfter)

	_, rotated, _ := strings.Cut(log, "\n")
	report, items, err := readLog(t, "", "a stray line\n"+rotated, proof)
	require.NoError(t, err)
	require.JSONEq(t, `{"Keep": true}`, string(report))
	require.Len(t, items, 2)
	_, _, err = readLog(t, "", strings.Replace(log, `"a"`, `"x"`, 1), proof)
	require.ErrorContains(t, err, "do not match")
}

func TestALongErrorStillLeavesAReceipt(t *testing.T) {
	proof, _ := run(t, input{}, func(context.Context, input, func(api.Progress)) (executor.Output, error) {
		return executor.Output{}, api.Refused("%s", strings.Repeat("<é>", 5000))
	})
	require.Equal(t, api.CauseRefused, proof.Err(false).Cause)
}

func TestAnOlderExecutorRefusesAnOptionThatItDoesNotKnow(t *testing.T) {
	proof, _ := run(t, struct{ KeepMore bool }{true}, func(context.Context, input, func(api.Progress)) (executor.Output, error) {
		t.Error("it went to work")
		return executor.Output{}, nil
	})
	require.Contains(t, proof.Err(false).Message, "does not understand its input")
}

func TestExitStatusZeroAloneIsNoSuccess(t *testing.T) {
	require.Contains(t, (&executor.Termination{Ran: true}).Err(false).Message, "without a receipt")
	require.Contains(t, (&executor.Termination{Ran: true, Interrupted: true}).Err(true).Message, "stopped before it finished")
	require.Nil(t, (&executor.Termination{Ran: true}).Err(true))
}

func TestALongListSurvivesARotationOfTheLogAtAnyPoint(t *testing.T) {
	list := longlist.Of(slices.Chunk(random(4<<20), 64))
	proof, log := run(t, input{}, func(context.Context, input, func(api.Progress)) (executor.Output, error) {
		return executor.Output{Report: "done", Items: list}, nil
	})
	for _, percent := range []int{20, 80} {
		at := len(log) * percent / 100
		// The worker that follows the log misses the last bytes of the old file, and so reads a spliced line.
		_, rows, err := readLog(t, log[:at-400]+log[at:], log[at:], proof)
		require.NoError(t, err, percent)
		require.Equal(t, list.Rows, rows)
	}
	_, _, err := readLog(t, "", log[len(log)*80/100:], proof)
	require.ErrorContains(t, err, "do not match")
}

func TestALongInputArrivesWholeOrNotAtAll(t *testing.T) {
	sent := input{Plan: random(3 << 20)}
	proof, _ := run(t, sent, func(_ context.Context, in input, _ func(api.Progress)) (executor.Output, error) {
		require.Equal(t, sent, in)
		return executor.Output{}, nil
	})
	require.Nil(t, proof.Err(false))

	dir := t.TempDir()
	packed, err := executor.Pack(input{Keep: true})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, executor.InputFile), packed[:len(packed)-4], 0o600))
	files := executor.Files{InputDir: dir, Receipt: filepath.Join(dir, "receipt"), Log: new(bytes.Buffer)}
	err = executor.Run(t.Context(), files, func(context.Context, input, func(api.Progress)) (executor.Output, error) {
		t.Error("it went to work")
		return executor.Output{}, nil
	})
	require.ErrorContains(t, err, "unexpected EOF")
}

// A result of the last release, whose executors may still run after an upgrade.
func TestTheLogOfTheLastReleaseIsRead(t *testing.T) {
	const item, report = `{"n":2,"item":{"tag":"\u003c"}}`, `{"n":3,"report":{"dryRun":true}}`
	sum := sha256.Sum256([]byte(item + report))
	proof := &executor.Termination{Message: fmt.Sprintf(`{"drydock":1,"lines":2,"sha256":"%x"}`, sum)}

	_, rows, err := readLog(t, "", `{"n":1,"progress":{"phase":"scan"}}`+"\n"+item+"\n"+report+"\n", proof)

	require.NoError(t, err)
	require.Len(t, rows, 1)
}
