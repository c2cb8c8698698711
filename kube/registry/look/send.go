package look

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// describeScript prints the node's architecture, and the command that takes the program in. Asking the pod spares the user
// the permission to read nodes.
const describeScript = `for tool in uname cat chmod sha256sum; do command -v $tool >/dev/null || exit 127; done
uname -m; if command -v gunzip >/dev/null; then echo gunzip; else echo cat; fi`

const receiveScript = `"$1" >"$2" && chmod 500 "$2" && sha256sum "$2"`

// goArch translates those names of "uname -m" that Go spells differently.
var goArch = map[string]string{"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "armv8l": "arm", "i686": "386"}

// send puts the program for the pod's architecture into a file there, and fails unless it has arrived unchanged.
func send(ctx context.Context, run execute, file string, programFor func(arch string) ([]byte, error)) error {
	var description, sum strings.Builder
	if err := run(ctx, nil, &description, "/bin/sh", "-c", describeScript); err != nil {
		return err
	}
	machine, receiver, _ := strings.Cut(strings.TrimSpace(description.String()), "\n")
	content, err := programFor(cmp.Or(goArch[machine], machine))
	if err != nil {
		return err
	}
	var stream io.Reader = bytes.NewReader(content)
	if receiver == "gunzip" {
		packed := compress(content)
		defer packed.Close()
		stream = packed
	}
	if err := run(ctx, stream, &sum, "/bin/sh", "-c", receiveScript, "sh", receiver, file); err != nil {
		return fmt.Errorf("sending the program: %w", err)
	}
	got, _, _ := strings.Cut(sum.String(), " ")
	if want := fmt.Sprintf("%x", sha256.Sum256(content)); got != want {
		return api.Failed("the program was not run, because it reached the pod with SHA-256 %.64q instead of %q; try again", got, want)
	}
	return nil
}

func compress(content []byte) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		zip, _ := gzip.NewWriterLevel(writer, gzip.BestSpeed) // This fails only for an unknown level.
		_, err := zip.Write(content)
		writer.CloseWithError(errors.Join(err, zip.Close()))
	}()
	return reader
}
