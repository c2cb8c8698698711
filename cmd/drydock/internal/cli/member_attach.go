package cli

import (
	"cmp"
	"os"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	kubemember "github.com/drydock-ops/drydock/kube/member"
)

func memberAttachCommand(s *session) *cobra.Command {
	var flags rolloutFlags
	hook := kubemember.Hook{Resources: &corev1.ResourceRequirements{}}
	grace := api.Duration(time.Hour)
	command := &cobra.Command{
		Use: "attach NAMESPACE/STATEFULSET", Short: "Add the preStop hook that keeps a deleted database member serving",
		Args: arguments("NAMESPACE/STATEFULSET"),
		Long: "Add a preStop hook that keeps a deleted member serving while its data moves to the other members. This also\n" +
			"sets the hook's RBAC, the pods' grace period, and publishNotReadyAddresses on the StatefulSet's Service.\n" +
			"The members restart once, one at a time. If one does not become ready again, the change is rolled back.\n" +
			"Running this command again changes nothing, unless the image, the grace period or the resources differ.",
		RunE: func(command *cobra.Command, args []string) error {
			hook.Image, hook.GracePeriod = cmp.Or(hook.Image, os.Getenv("DRYDOCK_IMAGE")), grace.Std()
			switch {
			case hook.Image == "":
				return api.BadInput("the hook is installed from Drydock's container image; name it with --image or DRYDOCK_IMAGE")
			case hook.GracePeriod < time.Second || hook.GracePeriod > 30*24*time.Hour:
				return api.BadInput("--grace-period must be between 1s and 30d, but is %s", grace)
			}
			w, err := s.memberWorkload(args[0])
			if err != nil {
				return err
			}
			change, err := w.PlanAttach(command.Context(), hook)
			if err != nil {
				return err
			}
			steps := hookSteps(change, flags)
			steps.changed, steps.unchanged = "The hook is attached to %s.\n", "The hook was already attached to %s; "+
				"nothing was restarted.\n"
			return s.rollOut(command.Context(), steps, flags)
		},
	}
	flags.add(command)
	command.Flags().BoolVar(&flags.print, "print", false, "print the patches and the RBAC instead of applying them")
	command.Flags().StringVar(&hook.Image, "image", "", "Drydock's container image (default $DRYDOCK_IMAGE)")
	command.Flags().StringVar(&hook.Container, "container", "", "the name of the database's container, if the pod has several")
	addResourceFlags(command, hook.Resources, "the init container that installs the hook")
	command.Flags().Var(&grace, "grace-period", "how long a deleted member may keep serving; allow enough time to move all of its data")
	return command
}

func memberDetachCommand(s *session) *cobra.Command {
	var flags rolloutFlags
	command := &cobra.Command{
		Use: "detach NAMESPACE/STATEFULSET", Short: "Remove the preStop hook from a database's pods",
		Args: arguments("NAMESPACE/STATEFULSET"),
		Long: "Remove the preStop hook, which restarts the members once, and restore the settings that attach replaced.\n" +
			"The pods keep their finalizers. The worker removes those once the target is removed from its configuration.",
		RunE: func(command *cobra.Command, args []string) error {
			w, err := s.memberWorkload(args[0])
			if err != nil {
				return err
			}
			change, err := w.PlanDetach(command.Context())
			if err != nil {
				return err
			}
			steps := hookSteps(change, flags)
			steps.tidy = change.Tidy
			steps.changed, steps.unchanged = "The hook is detached from %s.\n", "%s has no hook; nothing was restarted.\n"
			return s.rollOut(command.Context(), steps, flags)
		},
	}
	flags.add(command)
	command.Flags().BoolVar(&flags.print, "print", false, "print the patches instead of applying them")
	return command
}

func (s *session) memberWorkload(arg string) (w kubemember.Workload, err error) {
	w.Namespace, w.Name, err = parseWorkload(arg, "NAMESPACE/STATEFULSET, such as db/valkey")
	if err == nil {
		w.Cluster, err = s.cluster()
	}
	return w, err
}

// hookSteps returns the steps that attaching and detaching the hook have in common.
func hookSteps(change *kubemember.Change, flags rolloutFlags) rolloutSteps {
	change.SkipTrial = flags.skipTrial
	return rolloutSteps{
		answer:   attachment{StatefulSet: change.String()},
		warnings: func() []api.Warning { return change.Warnings },
		print:    change.Print, apply: change.Apply, confirm: change.Confirm,
	}
}
