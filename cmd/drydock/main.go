// Command drydock is the one binary of the project. Depending on its arguments it is the CLI, the Temporal worker, the
// registry's gate (a proxy sidecar), or an executor (the pod of a Job that does an operation's work).
package main

import (
	"os"
	_ "time/tzdata" // schedules need time zones, and the container image has no zone files

	"github.com/drydock-ops/drydock/cmd/drydock/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
