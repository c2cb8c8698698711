package executor

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/drydock-ops/drydock/api"
)

const (
	// partBytes leaves room for the metadata in a ConfigMap's 1 MiB.
	partBytes = 1000 << 10
	// maxParts is enough for a collection's plan of longlist.MaxItems, which takes under 10 bytes for each.
	maxParts = 32
)

// Pack encodes an executor's input.
func Pack[Input any](input Input) ([]byte, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(zip).Encode(input), zip.Close()); err != nil {
		return nil, err
	}
	if packed.Len() > maxParts*partBytes {
		return nil, api.Refused("the executor's input takes %s compressed, and the limit is %s; narrow the request",
			humanize.IBytes(uint64(packed.Len())), humanize.IBytes(maxParts*partBytes))
	}
	return packed.Bytes(), nil
}

// Parts cuts a packed input into parts that each fit in a ConfigMap. There is always at least one.
func Parts(packed []byte) [][]byte {
	if len(packed) == 0 {
		return [][]byte{packed}
	}
	return slices.Collect(slices.Chunk(packed, partBytes))
}

// PartFile returns the name of the file in InputDir that holds the part with this index.
func PartFile(index int) string {
	if index == 0 {
		return InputFile
	}
	return fmt.Sprintf("%s.%d", InputFile, index)
}

func readInput[Input any](dir string) (input Input, err error) {
	text, err := unpack(dir)
	if err != nil {
		return input, fmt.Errorf("reading the executor's input in %s: %w", dir, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	// An executor from an older image must not ignore a new option, which might have protected something from removal.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&input); err != nil {
		return input, api.Refused("the executor does not understand its input; "+
			"set image in the worker's configuration to the same version as the worker: %v", err)
	}
	return input, nil
}

// unpack reads to the end of the parts, where gzip's checksum shows whether one is missing or out of place.
func unpack(dir string) ([]byte, error) {
	var parts []io.Reader
	for index := 0; ; index++ {
		part, err := os.ReadFile(filepath.Join(dir, PartFile(index)))
		if index > 0 && errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, err
		}
		parts = append(parts, bytes.NewReader(part))
	}
	unzip, err := gzip.NewReader(io.MultiReader(parts...))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzip)
}
