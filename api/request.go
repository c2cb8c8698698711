package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These limit the size of a request and the length of an operation's ID, both in bytes.
const (
	MaxRequestBytes = 1 << 20
	MaxIDLength     = 200
)

// Request is the input of an operation's workflow.
type Request interface {
	// Workflow is the name of the workflow that takes this request.
	Workflow() string
	// TargetName is the name of the target that the operation acts on.
	TargetName() string
	// Validate returns a BadInput error if the request is invalid. It looks at nothing but the request.
	Validate() error
}

// RequestTooLarge is the error for a request of more than MaxRequestBytes.
func RequestTooLarge(bytes int) error {
	return BadInput("the request has %d bytes, and the limit is %d", bytes, MaxRequestBytes)
}

// Decode reads and validates a request. An unknown field is an error: a misspelt "dryRun" must not
// become a real run.
func Decode[R Request](data []byte) (R, error) {
	var request R
	if len(data) > MaxRequestBytes {
		return request, RequestTooLarge(len(data))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	switch {
	case errors.Is(err, io.EOF):
		return request, BadInput(`%s needs one JSON object as its input, such as {"target": "demo"}`, request.Workflow())
	case err != nil:
		return request, BadInput("reading the %s request: %s", request.Workflow(), strings.TrimPrefix(err.Error(), "json: "))
	}
	return request, request.Validate()
}

var targetName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$`)

// ValidateTarget checks that name is a valid target name. The rules are those of a Kubernetes label value, because the
// name is used as one.
func ValidateTarget(name string) error {
	switch {
	case name == "":
		return BadInput("the request names no target; set its \"target\" field")
	case !targetName.MatchString(name):
		return BadInput("%.80q is not a target's name: use up to 63 letters, digits, '.', '_' and '-', "+
			"with a letter or digit at each end", name)
	}
	return nil
}

// ValidateID checks that id can be an operation's ID.
func ValidateID(id string) error {
	if id == "" || len(id) > MaxIDLength || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return BadInput("%.80q is not an operation's ID: use 1 to %d bytes of printable text", id, MaxIDLength)
	}
	return nil
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/@=+-]*$`)

// ShellWord quotes text for a POSIX shell, if necessary. Use it for the commands that messages suggest.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
