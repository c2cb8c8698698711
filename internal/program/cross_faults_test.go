//go:build e2e && faults

package program

import (
	"bytes"
	"debug/elf"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// This test compiles Go's runtime for a second architecture, which is slow the first time.
func TestProgramIsBuiltForTheNodesArchitecture(t *testing.T) {
	arch, want := "arm64", elf.EM_AARCH64
	if runtime.GOARCH == arch {
		arch, want = "amd64", elf.EM_X86_64
	}
	isolate(t)
	publish(t, "")
	o := install(t, t.TempDir(), module+"/cmd/tool@v1.2.3")

	content, err := o.linux(t.Context(), arch, "", func() {})
	require.NoError(t, err)
	file, err := elf.NewFile(bytes.NewReader(content))
	require.NoError(t, err)
	require.Equal(t, want, file.Machine)
}
