package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAttachRejectsMalformedResources(t *testing.T) {
	for value, want := range map[string]string{
		"memory=lots": `"lots" is not an amount of memory`,
		"cpu=-1":      `"-1" is not an amount of cpu`,
		"cpu":         `"" is not an amount of cpu`,
		"mem=1Gi":     `"mem" is not cpu, memory or ephemeral-storage`,
	} {
		for _, kind := range []string{"registry", "member"} {
			status, _, stderr := runMain(kind, "attach", "a/b", "--limits", value)
			assert.Equal(t, 2, status, value)
			assert.Contains(t, stderr, want)
		}
	}
}
