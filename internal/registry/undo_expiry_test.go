package registry

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	st "github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestUndoSaysWhichTagsARuleStillExpires(t *testing.T) {
	for name, test := range map[string]struct {
		rules         []api.Retention
		warning, note string
	}{
		"the same rule":    {[]api.Retention{{KeepLast: 1}}, "still expires app:v1 and 1 more restored tag", ""},
		"a kinder rule":    {[]api.Retention{{KeepLast: 2}}, "still expires app:v1 (target.retention[0]: keepLast 2)", ""},
		"a mended rule":    {[]api.Retention{{KeepLast: 1, KeepTags: []string{"^v"}}}, "", ""},
		"a request's rule": {nil, "", "expires them again"},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.New(t)
			pushDaily(s, "app", "v1", "v2", "v3")
			collect(s, withWindow(keepLast(1)))

			for _, dryRun := range []bool{true, false} {
				report, err := undoBoth(s, UndoOptions{DryRun: dryRun, Offline: true, Retention: test.rules})

				require.NoError(t, err)
				require.Equal(t, test.note == "", report.Note == "")
				require.Contains(t, report.Note, test.note)
				require.Equal(t, test.warning == "", len(report.Warnings) == 0)
				for _, warning := range report.Warnings {
					require.Contains(t, warning.Message, test.warning)
				}
			}
		})
	}
}
