package deploy

import (
	"embed"
	"io/fs"
)

//go:embed all:chart
var files embed.FS

// Chart returns the files of the Helm chart, with Chart.yaml at the top.
func Chart() fs.FS {
	chart, _ := fs.Sub(files, "chart") // This fails only for an invalid path.
	return chart
}
