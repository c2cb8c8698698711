package executor

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/disk"
	"github.com/drydock-ops/drydock/internal/longlist"
	"github.com/drydock-ops/drydock/internal/progress"
)

// Output is what an executor's work returns, even when it fails.
type Output struct {
	// Report becomes part of the result, and stays under 256 KiB.
	Report any
	// Summary is the report cut down to 2 KiB, for the receipt.
	Summary any
	// Items is a list that is too long for the report, such as the removed tags. It is stored in the ledger.
	Items longlist.List
}

// Work is the function that one kind of executor runs.
type Work[Input any] func(ctx context.Context, input Input, progress func(api.Progress)) (Output, error)

// Files is where an executor reads and writes.
type Files struct {
	InputDir, Receipt string
	// Volume is the directory whose free bytes the receipt records.
	Volume string
	Log    io.Writer
}

// InPod returns the Files of an executor in its pod.
func InPod(volume string) Files {
	return Files{InputDir: InputDir, Receipt: ReceiptPath, Volume: volume, Log: os.Stdout}
}

// Run reads the input, does the work, and writes the log and the receipt.
func Run[Input any](ctx context.Context, files Files, work Work[Input]) error {
	log := &logWriter{out: files.Log, started: time.Now()}
	receipt := Receipt{Version: 1, FreeBytesBefore: freeBytes(files.Volume)}

	var output Output
	input, err := readInput[Input](files.InputDir)
	if err == nil {
		report, stop := progress.Relay(log.progress)
		output, err = work(ctx, input, report)
		stop()
	}
	if err != nil && ctx.Err() != nil && api.CauseOf(err) == "" {
		err = api.Failed("the executor was stopped before it finished")
	}
	err = errors.Join(err, log.result(output, &receipt))

	receipt.Error = api.AsError(err)
	if space, err := disk.Measure(files.Volume); err == nil {
		receipt.FreeBytesAfter, receipt.CapacityBytes = &space.Free, space.Capacity
	}
	return errors.Join(err, writeReceipt(files.Receipt, receipt, output))
}

// writeReceipt shortens the receipt until it fits, because the kubelet would otherwise cut it into invalid JSON.
func writeReceipt(path string, receipt Receipt, output Output) (err error) {
	if output.Summary != nil {
		if receipt.Summary, err = json.Marshal(output.Summary); err != nil {
			return err
		}
	}
	for {
		text, err := json.Marshal(receipt)
		switch {
		case err != nil:
			return err
		case len(text) <= maxReceiptBytes:
			return os.WriteFile(path, text, 0o600)
		case receipt.Error != nil && len(receipt.Error.Message) > 200:
			receipt.Error.Message = receipt.Error.Message[:len(receipt.Error.Message)/2] + "…"
		default:
			receipt.Summary = nil
		}
	}
}

// freeBytes returns the space that an ordinary user has left on dir's file system, or nil if it is unknown.
func freeBytes(dir string) *int64 {
	space, err := disk.Measure(dir)
	if err != nil {
		return nil
	}
	return &space.Free
}
