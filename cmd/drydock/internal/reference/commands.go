package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/cmd/drydock/internal/cli"
)

const helpWidth = 120

func writeCommands(p *page, _ *source) error {
	// This variable would otherwise appear as the default of --task-queue.
	if err := os.Unsetenv("DRYDOCK_TASK_QUEUE"); err != nil {
		return err
	}
	root := cli.Commands()
	commands := runnable(root)

	p.heading(1, "Commands")
	p.paragraph(root.Long)
	var rows [][]string
	for _, command := range commands {
		rows = append(rows, []string{link(command.CommandPath(), command.CommandPath()), escape(command.Short)})
	}
	p.table([]string{"Command", "What it does"}, rows)

	p.heading(2, "Flags of every command")
	p.block(root.PersistentFlags().FlagUsagesWrapped(helpWidth))
	for _, command := range commands {
		p.heading(2, command.CommandPath())
		p.paragraph(escape(cmp.Or(command.Long, command.Short+".")))
		p.block(command.UseLine() + titled("Examples", command.Example) + titled("Flags", command.LocalFlags().FlagUsagesWrapped(helpWidth)))
	}
	return nil
}

func titled(title, text string) string {
	if text == "" {
		return ""
	}
	return "\n\n" + title + ":\n" + text
}

// runnable returns the commands below parent that do something themselves, without the hidden ones.
func runnable(parent *cobra.Command) (commands []*cobra.Command) {
	for _, command := range parent.Commands() {
		switch {
		case !command.IsAvailableCommand():
		case command.HasSubCommands():
			commands = append(commands, runnable(command)...)
		default:
			commands = append(commands, command)
		}
	}
	return commands
}
