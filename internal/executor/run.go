package executor

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/disk"
)

// maxInputBytes leaves room for the metadata in a ConfigMap's 1 MiB.
const maxInputBytes = 1000 << 10

// Pack encodes an executor's input for its ConfigMap.
func Pack[Input any](input Input) ([]byte, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(zip).Encode(input), zip.Close()); err != nil {
		return nil, err
	}
	if packed.Len() > maxInputBytes {
		return nil, api.Refused("the executor's input takes %d bytes compressed, and a ConfigMap holds %d; narrow the request",
			packed.Len(), maxInputBytes)
	}
	return packed.Bytes(), nil
}

// Output is what an executor's work returns, even when it fails.
type Output struct {
	// Report becomes part of the result, and stays under 256 KiB.
	Report any
	// Summary is the report cut down to 2 KiB, for the receipt.
	Summary any
	// Items is a list that is too long for the report, such as the removed tags. It is stored in the ledger.
	Items []any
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
	log := &logWriter{out: files.Log, tally: newTally(), started: time.Now()}
	receipt := Receipt{Version: 1, FreeBytesBefore: freeBytes(files.Volume)}

	var output Output
	input, err := readInput[Input](filepath.Join(files.InputDir, InputFile))
	if err == nil {
		output, err = work(ctx, input, log.progress)
	}
	if err != nil && ctx.Err() != nil && api.CauseOf(err) == "" {
		err = api.Failed("the executor was stopped before it finished")
	}
	err = errors.Join(err, writeOutput(log, output))

	receipt.Error = api.AsError(err)
	if space, err := disk.Measure(files.Volume); err == nil {
		receipt.FreeBytesAfter, receipt.CapacityBytes = &space.Free, space.Capacity
	}
	receipt.Lines, receipt.SHA256 = log.tally.lines, log.tally.sum()
	return errors.Join(err, writeReceipt(files.Receipt, receipt, output))
}

func readInput[Input any](path string) (input Input, err error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return input, err
	}
	unzip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return input, fmt.Errorf("reading %s: %w", path, err)
	}
	decoder := json.NewDecoder(unzip)
	// An executor from an older image must not ignore a new option, which might have protected something from removal.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&input); err != nil {
		return input, api.Refused("the executor does not understand its input; set image in the worker's configuration to the same version as the worker: %v", err)
	}
	return input, nil
}

func writeOutput(log *logWriter, output Output) error {
	for _, item := range output.Items {
		text, err := json.Marshal(item)
		if err == nil {
			err = log.write(line{Item: text})
		}
		if err != nil {
			return err
		}
	}
	if output.Report == nil {
		return nil
	}
	text, err := json.Marshal(output.Report)
	if err != nil {
		return err
	}
	return log.write(line{Report: text})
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
