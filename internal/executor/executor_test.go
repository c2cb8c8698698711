package executor_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
)

type input struct{ Keep bool }

func run[Sent any](t *testing.T, sent Sent, work executor.Work[input]) (*executor.Termination, string) {
	dir, log := t.TempDir(), new(bytes.Buffer)
	packed, err := executor.Pack(sent)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, executor.InputFile), packed, 0o600))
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
		return executor.Output{Report: in, Items: []any{"a", "b"}}, nil
	})
	require.Nil(t, proof.Err(false))
	require.NotNil(t, proof.Receipt().FreeBytesAfter)

	_, rotated, _ := strings.Cut(log, "\n")
	report, items, err := executor.ReadLog(strings.NewReader("a stray line\n"+rotated), proof.Receipt())
	require.NoError(t, err)
	require.JSONEq(t, `{"Keep": true}`, string(report))
	require.Len(t, items, 2)
	_, _, err = executor.ReadLog(strings.NewReader(strings.Replace(log, `"a"`, `"x"`, 1)), proof.Receipt())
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
