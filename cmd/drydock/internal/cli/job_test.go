package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestJobRunRefusesBadParametersWithoutAWorker(t *testing.T) {
	for want, args := range map[string][]string{
		"takes NAME=VALUE":       {"--param", "DAYS"},
		"given twice":            {"--param", "DAYS=1", "--param", "DAYS=2"},
		"not a parameter's name": {"--param", "keep-days=1"},
		"must be UTF-8":          {"--param", "NOTE=\xe9"},
		"--after is blank":       {"--after", ""},
		"not an operation's ID":  {"--after", "two\nlines"},
		"the limit is 4096":      {"--param", "NOTE=" + strings.Repeat("a", 4097)},
	} {
		var out bytes.Buffer
		require.Equal(t, 2,
			Main(append([]string{"job", "run", "demo", "--address", "127.0.0.1:1"}, args...), strings.NewReader(""), &out, &out), want)
		require.Contains(t, out.String(), want)
	}
}
