package cli

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

func TestHelpNamesNoDefaultOfZeroSeconds(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		require.NotContains(t, command.Flags().FlagUsages(), "(default 0s)", command.CommandPath())
		for _, child := range command.Commands() {
			check(child)
		}
	}
	check(Commands())
}
