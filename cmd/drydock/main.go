// Command drydock is the CLI, the worker, the gate and the executors.
package main

import (
	"os"
	_ "time/tzdata" // the image has no zone files

	"github.com/drydock-ops/drydock/cmd/drydock/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
