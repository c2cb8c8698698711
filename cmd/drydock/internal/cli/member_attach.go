package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/members"
)

// memberHookFlags are those of attach and detach.
type memberHookFlags struct {
	rolloutFlags
	print bool
}

func (f *memberHookFlags) add(command *cobra.Command) {
	f.rolloutFlags.add(command)
	command.Flags().BoolVar(&f.print, "print", false, "change nothing, and print the patches and RBAC")
}

// memberAttachment is the answer of attach and detach.
type memberAttachment struct {
	Outcome     api.Outcome   `json:"outcome"`
	StatefulSet string        `json:"statefulSet"`
	Restarted   bool          `json:"restarted"`
	Printed     string        `json:"printed,omitempty"`
	Warnings    []api.Warning `json:"warnings"`
}

func memberAttachCommand(s *session) *cobra.Command {
	var flags memberHookFlags
	hook := members.Hook{Resources: &corev1.ResourceRequirements{}}
	grace := api.Duration(time.Hour)
	command := &cobra.Command{
		Use: "attach NAMESPACE/STATEFULSET", Short: "Give a database's pods the hook that keeps a deleted member serving", Args: arguments("NAMESPACE/STATEFULSET"),
		Long: "Set the preStop hook, its RBAC, the grace period and publishNotReadyAddresses. This restarts the members once,\n" +
			"one at a time. Running it again changes nothing, unless the image or the grace period is another.\n" +
			"If a member does not come back, the old pods are put back.",
		RunE: func(command *cobra.Command, args []string) error {
			hook.Image, hook.GracePeriod = cmp.Or(hook.Image, os.Getenv("DRYDOCK_IMAGE")), grace.Std()
			switch {
			case hook.Image == "":
				return api.BadInput("name the image of drydock that brings the hook, with --image or DRYDOCK_IMAGE")
			case hook.GracePeriod < time.Second || hook.GracePeriod > 30*24*time.Hour:
				return api.BadInput("--grace-period must be between 1s and 30d, and is %s", grace)
			}
			w, err := s.memberWorkload(args[0])
			if err != nil {
				return err
			}
			change, err := w.PlanAttach(command.Context(), hook)
			if err != nil {
				return err
			}
			answer, err := s.changeMembers(command.Context(), change, flags)
			if err != nil {
				return err
			}
			return s.showMemberAttachment(answer, "The hook is attached to %s.\n", "The hook was already attached to %s; nothing was restarted.\n")
		},
	}
	flags.add(command)
	command.Flags().StringVar(&hook.Image, "image", "", "the image of drydock (default $DRYDOCK_IMAGE)")
	command.Flags().StringVar(&hook.Container, "container", "", "the database's container, if the pod has several")
	addResourceFlags(command, hook.Resources, "the init container that installs the hook")
	command.Flags().Var(&grace, "grace-period", "the longest that a deleted member keeps serving; allow for its whole move")
	return command
}

func memberDetachCommand(s *session) *cobra.Command {
	var flags memberHookFlags
	command := &cobra.Command{
		Use: "detach NAMESPACE/STATEFULSET", Short: "Take the hook out of a database's pods", Args: arguments("NAMESPACE/STATEFULSET"),
		Long: "Take the hook out, which restarts the members once, and put back the settings that it replaced.\n" +
			"The finalizers are the worker's: they go when the target does.",
		RunE: func(command *cobra.Command, args []string) error {
			w, err := s.memberWorkload(args[0])
			if err != nil {
				return err
			}
			change, err := w.PlanDetach(command.Context())
			if err != nil {
				return err
			}
			answer, err := s.changeMembers(command.Context(), change, flags)
			if err != nil {
				return err
			}
			if !flags.print {
				if tidied, err := change.Tidy(command.Context()); err != nil {
					return err
				} else if !tidied {
					fmt.Fprintln(s.errOut, "Some pods still have the hook, and need its Role. Detach again once they are replaced, to delete it.")
				}
			}
			return s.showMemberAttachment(answer, "The hook is detached from %s.\n", "%s has no hook; nothing was restarted.\n")
		},
	}
	flags.add(command)
	return command
}

func (s *session) memberWorkload(arg string) (w members.Workload, err error) {
	w.Namespace, w.Name, _ = strings.Cut(arg, "/")
	if len(validation.IsDNS1123Label(w.Namespace))+len(validation.IsDNS1123Subdomain(w.Name)) > 0 {
		return w, api.BadInput("%q is not NAMESPACE/STATEFULSET, such as db/valkey", arg)
	}
	w.Cluster, err = s.cluster()
	return w, err
}

func (s *session) changeMembers(ctx context.Context, change *members.Change, flags memberHookFlags) (answer memberAttachment, err error) {
	answer = memberAttachment{Outcome: api.OutcomeSucceeded, StatefulSet: change.String(), Warnings: change.Warnings}
	showWarnings(s.errOut, change.Warnings)
	if flags.print {
		text, err := change.Print()
		answer.Printed = string(text)
		return answer, err
	}
	change.SkipTrial = flags.skipTrial
	if answer.Restarted, err = change.Apply(ctx); err != nil {
		return answer, err
	}
	showWarnings(s.errOut, change.Warnings[len(answer.Warnings):])
	answer.Warnings = change.Warnings
	return answer, s.confirmRollout(ctx, change, flags.rolloutFlags)
}

func (s *session) showMemberAttachment(answer memberAttachment, changed, unchanged string) error {
	return emit(s, answer, func(w io.Writer) {
		switch {
		case answer.Printed != "":
			fmt.Fprint(w, answer.Printed)
		case answer.Restarted:
			fmt.Fprintf(w, changed, answer.StatefulSet)
		default:
			fmt.Fprintf(w, unchanged, answer.StatefulSet)
		}
	})
}
