package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/sidecar"
)

// restartFlags are those of attach and detach.
type restartFlags struct {
	rolloutFlags
	print string
}

func (f *restartFlags) add(command *cobra.Command, printUsage string) {
	f.rolloutFlags.add(command)
	command.Flags().StringVar(&f.print, "print", "", printUsage)
	command.Flags().Lookup("print").NoOptDefVal = "patch"
}

// attachment is the answer of attach and detach.
type attachment struct {
	Outcome    api.Outcome   `json:"outcome"`
	Deployment string        `json:"deployment"`
	Restarted  bool          `json:"restarted"`
	Printed    string        `json:"printed,omitempty"`
	Warnings   []api.Warning `json:"warnings,omitempty"`
}

func attachCommand(s *session) *cobra.Command {
	var flags restartFlags
	var gate sidecar.Gate
	var container string
	command := &cobra.Command{
		Use: "attach NAMESPACE/DEPLOYMENT", Short: "Put the gate into a registry's pods", Args: arguments("NAMESPACE/DEPLOYMENT"),
		Long: "Put the gate into a registry's pods, which restarts them once. The gate takes the registry's port and TLS\n" +
			"certificate. Running it again changes nothing, unless the image or the registry's settings have changed.\n" +
			"If the registry does not answer afterwards as it did before, its old pods are put back.",
		RunE: func(command *cobra.Command, args []string) error {
			if flags.print != "" && flags.print != "patch" && flags.print != "values" {
				return api.BadInput("--print is patch or values, not %q", flags.print)
			}
			d, err := s.registryDeployment(args[0])
			if err != nil {
				return err
			}
			if gate.Image = cmp.Or(gate.Image, os.Getenv("DRYDOCK_IMAGE")); gate.Image == "" {
				return api.BadInput("name the image of drydock for the gate, with --image or DRYDOCK_IMAGE")
			}
			d.Container = container
			plan, err := d.PlanGate(command.Context(), gate)
			if err != nil {
				return err
			}
			return s.attach(command.Context(), plan, flags)
		},
	}
	flags.add(command, "change nothing, and print the patch and RBAC; with --print=values, values for the twuni/docker-registry chart")
	command.Flags().StringVar(&gate.Image, "image", "", "the gate's image, from another registry than this one (default $DRYDOCK_IMAGE)")
	command.Flags().StringVar(&container, "container", "", "the registry's container, if the pod has several that could be")
	addResourceFlags(command, &gate.Resources, "the gate")
	command.Flags().StringArrayVar(&gate.Hosts, "host", nil, "a name of this registry that its Services and Ingresses do not show; repeatable")
	return command
}

func (s *session) attach(ctx context.Context, plan *sidecar.Attachment, flags restartFlags) (err error) {
	answer := attachment{Outcome: api.OutcomeSucceeded, Deployment: plan.String(), Warnings: plan.Warnings}
	showWarnings(s.errOut, plan.Warnings)
	switch flags.print {
	case "patch":
		return s.printYAML(answer, plan.Patch)
	case "values":
		return s.printYAML(answer, plan.Values)
	}
	plan.SkipTrial = flags.skipTrial
	if answer.Restarted, err = plan.Apply(ctx, s.announceRestart(plan.Deployment, "add")); err != nil {
		return err
	}
	showWarnings(s.errOut, plan.Warnings[len(answer.Warnings):])
	answer.Warnings = plan.Warnings
	if err := s.confirmRollout(ctx, plan, flags.rolloutFlags); err != nil {
		return err
	}
	return emit(s, answer, func(w io.Writer) {
		if answer.Restarted {
			fmt.Fprintf(w, "The gate is attached to %s.\n", plan)
		} else {
			fmt.Fprintf(w, "The gate was already attached to %s; nothing was restarted.\n", plan)
		}
	})
}

func detachCommand(s *session) *cobra.Command {
	var flags restartFlags
	command := &cobra.Command{
		Use: "detach NAMESPACE/DEPLOYMENT", Short: "Take the gate out of a registry's pods", Args: arguments("NAMESPACE/DEPLOYMENT"),
		Long: "Take the gate out of a registry's pods, which restarts them once, and put back the settings that it replaced.",
		RunE: func(command *cobra.Command, args []string) error {
			if flags.print != "" && flags.print != "patch" {
				return api.BadInput("--print takes no value here; with Helm, remove the values that attach printed")
			}
			d, err := s.registryDeployment(args[0])
			if err != nil {
				return err
			}
			plan, err := d.PlanDetach(command.Context())
			if err != nil {
				return err
			}
			return s.detach(command.Context(), plan, flags)
		},
	}
	flags.add(command, "change nothing, and print the patch")
	return command
}

func (s *session) detach(ctx context.Context, plan *sidecar.Detachment, flags restartFlags) (err error) {
	answer := attachment{Outcome: api.OutcomeSucceeded, Deployment: plan.String()}
	if flags.print != "" {
		return s.printYAML(answer, plan.Patch)
	}
	plan.SkipTrial = flags.skipTrial
	if answer.Restarted, err = plan.Apply(ctx, s.announceRestart(plan.Deployment, "remove")); err != nil {
		return err
	}
	answer.Warnings = plan.Warnings()
	showWarnings(s.errOut, answer.Warnings)
	if err := s.confirmRollout(ctx, plan, flags.rolloutFlags); err != nil {
		return err
	}
	if flags.timeout == 0 {
		fmt.Fprintln(s.errOut, "The old pods still need the gate's Role. Detach again after the rollout to delete it.")
	} else if err := plan.Tidy(ctx); err != nil {
		return err
	}
	return emit(s, answer, func(w io.Writer) {
		if answer.Restarted {
			fmt.Fprintf(w, "The gate is detached from %s.\n", plan)
		} else {
			fmt.Fprintf(w, "%s has no gate; nothing was restarted.\n", plan)
		}
	})
}

func (s *session) registryDeployment(arg string) (d sidecar.Deployment, err error) {
	d.Namespace, d.Name, _ = strings.Cut(arg, "/")
	if len(validation.IsDNS1123Label(d.Namespace))+len(validation.IsDNS1123Subdomain(d.Name)) > 0 {
		return d, api.BadInput("%q is not NAMESPACE/DEPLOYMENT, such as registry/registry", arg)
	}
	d.Cluster, err = s.cluster()
	return d, err
}

func (s *session) announceRestart(d sidecar.Deployment, verb string) func() {
	return func() { fmt.Fprintf(s.errOut, "Restarting the registry %s once, to %s the gate.\n", d, verb) }
}

func (s *session) printYAML(answer attachment, render func() ([]byte, error)) error {
	text, err := render()
	if err != nil {
		return err
	}
	answer.Printed = string(text)
	return emit(s, answer, func(w io.Writer) { fmt.Fprint(w, answer.Printed) })
}
