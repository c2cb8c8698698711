package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
)

func (r registryRun) expect(t *testing.T, status int, text string) {
	t.Helper()
	require.Equal(t, status, r.status, r.errOut)
	require.Contains(t, r.out+r.errOut, text)
}

func TestRegistryHoldKeepsATagUntilItsReleaseIsConfirmed(t *testing.T) {
	s, old := storeOfTwoTags(t)
	run := func(args ...string) registryRun { return runRegistry("", append(args, "--root", s.Root)...) }
	gc := []string{"gc", "--offline", "--keep-last", "1", "--undo-window", "1d", "--yes", "--id", "monday"}

	run("hold", "app:old", "--until", "2126-06-30", "--reason", "audit 7").expect(t, 0, "app@"+old.Digest+" is held until")
	var listed api.Result[api.RegistryHoldReport]
	require.NoError(t, json.Unmarshal([]byte(run("holds", "-o", "json").out), &listed))
	require.Equal(t, time.Date(2126, 6, 30, 23, 59, 59, 0, time.UTC), listed.Report.Holds[0].Until)
	run("release", "app:old").expect(t, 3, "audit 7")
	run(gc...).expect(t, 0, "")
	s.Pulls("app", "old", old)
	run("why", "app:old").expect(t, 0, "audit 7")

	run("release", "app:old", "--yes").expect(t, 0, "Ended this hold")
	run("holds").expect(t, 0, "No image is held")
	run(gc...).expect(t, 0, "")
	answer := run("why", "app:old")
	answer.expect(t, 0, "Operation monday removed app:old")
	_, command, _ := strings.Cut(answer.out, "  drydock registry undo ")
	runRegistry("", append([]string{"undo", "--offline"}, strings.Fields(strings.ReplaceAll(command, "'", ""))...)...).expect(t, 0, "")
	s.Pulls("app", "old", old)
}

func TestRegistryHoldNamesWhatIsWrongWithItsArguments(t *testing.T) {
	s, _ := storeOfTwoTags(t)
	for line, message := range map[string]string{
		"hold app:old --reason x":                            "--until",
		"hold app:old --until 30d --reason x":                "is not a date",
		"hold app:old --until 2020-01-01 --reason x":         "has passed",
		"hold app:old --until 2126-01-01":                    "--reason",
		"hold app:old --until 2126-01-01 --reason \x1b[2J":   "one line",
		"hold --until 2126-01-01 --reason x":                 "REF is missing",
		"hold app:old app:new --until 2126-01-01 --reason x": "give one REF",
		"why App:": "not an image reference",
	} {
		runRegistry("", append(strings.Fields(line), "--root", s.Root)...).expect(t, 2, message)
	}
	runRegistry("", "why", "app:old").expect(t, 2, "give a TARGET and a REF")
}
