package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func init() { register(versionCommand) }

// version returns the version that the Go toolchain recorded in the binary: a tag, or the commit's date and hash.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func versionCommand(s *session) *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: arguments(), RunE: func(*cobra.Command, []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return emit(s, build, func(w io.Writer) { fmt.Fprintln(w, "drydock", build.Version, build.Go, build.Platform) })
	}}
}
