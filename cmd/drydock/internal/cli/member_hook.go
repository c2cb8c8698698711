package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

func memberInstallCommand() *cobra.Command {
	return &cobra.Command{
		Use: "install", Short: "Copy this program into a member's pod", Hidden: true, Args: arguments(),
		RunE: func(*cobra.Command, []string) error { return kubemember.Install() },
	}
}

func memberHoldCommand() *cobra.Command {
	return &cobra.Command{
		Use: "hold [-- COMMAND...]", Hidden: true,
		Short: "Wait until Drydock's finalizer is removed from this pod, and then run the container's own preStop command",
		RunE: func(command *cobra.Command, args []string) error {
			held := kubemember.HoldSelf(command.Context())
			if len(args) == 0 {
				return held
			}
			if held != nil {
				fmt.Fprintln(command.ErrOrStderr(), "drydock:", held)
			}
			path, err := exec.LookPath(args[0])
			if err != nil {
				return err
			}
			return syscall.Exec(path, args, os.Environ())
		},
	}
}

func memberReleaseCommand(s *session) *cobra.Command {
	var target string
	command := &cobra.Command{
		Use: "release NAMESPACE", Short: "Remove Drydock's finalizers from database pods when no worker is running",
		Args: arguments("NAMESPACE"),
		Long: "Remove the members.drydock.io finalizers from the pods of a namespace. This uses your kubeconfig, and needs no worker.\n" +
			"A pod that is being deleted then stops without its data being moved.\n" +
			"A worker that still has the target puts the finalizer back on the other pods.",
		RunE: func(command *cobra.Command, args []string) error {
			if len(validation.IsDNS1123Label(args[0])) > 0 {
				return api.BadInput("%q is not a valid namespace name", args[0])
			}
			if command.Flags().Changed("target") {
				if err := api.ValidateTarget(target); err != nil {
					return err
				}
			}
			cluster, err := s.cluster()
			if err != nil {
				return err
			}
			pods, err := kubemember.ReleaseTarget(command.Context(), cluster, args[0], target)
			if err != nil {
				return err
			}
			answer := struct {
				Outcome  api.Outcome `json:"outcome"`
				Released []string    `json:"released"`
			}{api.OutcomeSucceeded, pods}
			return emit(s, answer, func(w io.Writer) {
				fmt.Fprintf(w, "Released %s in namespace %s.\n", counted(int64(len(pods)), "pod"), args[0])
			})
		},
	}
	command.Flags().StringVar(&target, "target", "", "remove only this target's finalizer")
	return command
}
