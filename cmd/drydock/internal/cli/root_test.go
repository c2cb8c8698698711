package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func runMain(args ...string) (status int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	status = Main(args, strings.NewReader(""), &out, &errOut)
	return status, out.String(), errOut.String()
}

func TestAWrongCommandLineIsBadInput(t *testing.T) {
	for line, message := range map[string]string{
		"registyr":                      `did you mean "registry"?`,
		"schedule lsit":                 `did you mean "list"?`,
		"status":                        "ID is missing",
		"status a b":                    `unexpected argument "b"`,
		"list --limt 3":                 "unknown flag: --limt",
		"list -o yaml":                  "use text or json",
		"worker":                        `"config" not set`,
		"worker --config absent.yaml":   "no such file",
		"recover --assume-stopped yes":  "go with --direct",
		"registry gc demo --min-age 24": "is not a duration",
	} {
		status, stdout, stderr := runMain(strings.Fields(line)...)
		require.Equal(t, 2, status, line)
		require.Empty(t, stdout, line)
		require.Contains(t, stderr, message, line)
	}
}

func TestAnErrorIsAJSONObjectToo(t *testing.T) {
	status, stdout, _ := runMain("-o", "json", "status")
	var printed api.Status
	require.NoError(t, json.Unmarshal([]byte(stdout), &printed))
	require.Equal(t, []any{2, api.OutcomeRefused, api.CauseBadInput}, []any{status, printed.Outcome, printed.Cause})
}

func TestShellCompletion(t *testing.T) {
	_, script, _ := runMain("completion", "bash")
	require.Contains(t, script, "__start_drydock")
	_, offered, _ := runMain("__complete", "sched")
	require.Contains(t, offered, "schedule")
}

func TestScheduleOffersTheWorkflowsOfTheCatalog(t *testing.T) {
	_, offered, _ := runMain("__complete", "schedule", "create", "nightly", "--workflow", "")
	require.Contains(t, offered, api.WorkflowRegistryGC+"\t")
	require.NotContains(t, offered, api.WorkflowAppDelete)
	require.NotContains(t, offered, api.WorkflowCacheNode)
	_, help, _ := runMain("schedule", "create", "--help")
	require.Contains(t, help, api.WorkflowRegistryUndo+": ")
}

func TestWithNoTerminalAndNoYesItRefuses(t *testing.T) {
	s := newSession(strings.NewReader("yes\n"), nil, nil)
	require.Equal(t, api.CauseRefused, api.CauseOf(s.confirm(t.Context(), false, "Go?")))
	require.NoError(t, s.confirm(t.Context(), true, "Go?"))
}

func TestNamesCannotDriveTheTerminal(t *testing.T) {
	var out bytes.Buffer
	fmt.Fprint(newSession(nil, &out, nil).out, "a\x1b[2J\rb\n")
	require.Equal(t, "a\ufffd[2J\ufffdb\n", out.String())
}

func TestAClusterIsNotIgnoredByACommandThatAsksNone(t *testing.T) {
	status, _, stderr := runMain("--context", "prod", "registry", "gc", "--root", t.TempDir())
	require.Equal(t, 2, status)
	require.Contains(t, stderr, "--root asks no cluster")
}
