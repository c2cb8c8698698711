package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

func attachCommand(s *session) *cobra.Command {
	var flags rolloutFlags
	var gate sidecar.Gate
	var container, format string
	command := &cobra.Command{
		Use: "attach NAMESPACE/NAME", Short: "Add the gate, Drydock's proxy sidecar, to a registry's pods",
		Args: arguments("NAMESPACE/NAME"),
		Long: "Add the gate to a registry's pods, which restarts them once. The gate is a proxy sidecar that lets garbage\n" +
			"collection run while clients push and pull. It takes over the registry's port and TLS certificate.\n" +
			"If the registry then answers differently than before, the change is rolled back.\n" +
			"NAME is the registry's Deployment or StatefulSet. If both exist, write NAMESPACE/statefulset/NAME for the latter.\n" +
			"Running this command again changes nothing, unless the image or the registry's settings have changed.",
		RunE: func(command *cobra.Command, args []string) error {
			if format != "" && format != "patch" && format != "values" {
				return api.BadInput("--print does not accept %q; use --print for a patch, or --print=values for Helm values", format)
			}
			d, err := s.registryWorkload(args[0])
			if err != nil {
				return err
			}
			gate.Image = cmp.Or(gate.Image, os.Getenv("DRYDOCK_IMAGE"))
			if gate.Image == "" {
				return api.BadInput("the gate needs Drydock's container image; name it with --image or DRYDOCK_IMAGE")
			}
			d = withKind(command.Context(), d)
			d.Container = container
			plan, err := d.PlanGate(command.Context(), gate)
			if err != nil {
				return err
			}
			plan.SkipTrial = flags.skipTrial
			flags.print = format != ""
			steps := rolloutSteps{
				answer:   attachmentTo(d),
				warnings: func() []api.Warning { return plan.Warnings },
				print:    plan.Patch, confirm: plan.Confirm,
				apply:   func(ctx context.Context) (bool, error) { return plan.Apply(ctx, s.announceRestart(d, "add")) },
				changed: "The gate is attached to %s.\n", unchanged: "The gate was already attached to %s; nothing was restarted.\n",
			}
			if format == "values" {
				steps.print = plan.Values
			}
			return s.rollOut(command.Context(), steps, flags)
		},
	}
	flags.add(command)
	addPrintFlag(command, &format,
		"print the patch and the RBAC instead of applying them; --print=values prints values for the twuni/docker-registry Helm chart")
	command.Flags().StringVar(&gate.Image, "image", "",
		"Drydock's container image, which must not come from this registry (default $DRYDOCK_IMAGE)")
	command.Flags().StringVar(&gate.PullSecret, "pull-secret", "",
		"the `NAME` of a Secret in the registry's namespace that can pull the image; a later attach keeps it")
	addGateFlags(command, &gate, &container)
	return command
}

// addGateFlags adds the flags that attach and install share.
func addGateFlags(command *cobra.Command, gate *sidecar.Gate, container *string) {
	command.Flags().StringVar(container, "container", "", "the name of the registry's container, if it cannot be detected")
	addResourceFlags(command, &gate.Resources, "the gate")
	command.Flags().StringArrayVar(&gate.Hosts, "host", nil,
		"a host name of this registry that its Services and Ingresses do not show; repeatable")
}

func detachCommand(s *session) *cobra.Command {
	var flags rolloutFlags
	var format string
	command := &cobra.Command{
		Use: "detach NAMESPACE/NAME", Short: "Remove the gate from a registry's pods", Args: arguments("NAMESPACE/NAME"),
		Long: "Remove the gate from a registry's pods, which restarts them once, and restore the settings that attach replaced.",
		RunE: func(command *cobra.Command, args []string) error {
			if format != "" && format != "patch" {
				return api.BadInput("--print takes no value for detach; if you use Helm, remove the values that attach printed")
			}
			d, err := s.registryWorkload(args[0])
			if err != nil {
				return err
			}
			d = withKind(command.Context(), d)
			plan, err := d.PlanDetach(command.Context())
			if err != nil {
				return err
			}
			plan.SkipTrial = flags.skipTrial
			flags.print = format != ""
			return s.rollOut(command.Context(), rolloutSteps{
				answer:   attachmentTo(d),
				warnings: plan.Warnings, print: plan.Patch, confirm: plan.Confirm,
				apply: func(ctx context.Context) (bool, error) { return plan.Apply(ctx, s.announceRestart(d, "remove")) },
				tidy: func(ctx context.Context) (bool, error) {
					if flags.timeout == 0 {
						return false, nil // Nothing waited for the rollout, so the old pods may still be running.
					}
					return true, plan.Tidy(ctx)
				},
				changed: "The gate is detached from %s.\n", unchanged: "%s has no gate; nothing was restarted.\n",
			}, flags)
		},
	}
	flags.add(command)
	addPrintFlag(command, &format, "print the patch instead of applying it")
	return command
}

// addPrintFlag adds --print with an optional value, which names the format.
func addPrintFlag(command *cobra.Command, format *string, usage string) {
	command.Flags().StringVar(format, "print", "", usage)
	command.Flags().Lookup("print").NoOptDefVal = "patch"
}

func (s *session) registryWorkload(arg string) (d sidecar.Deployment, err error) {
	if namespace, name, found := strings.Cut(arg, "/statefulset/"); found {
		arg, d.StatefulSet = namespace+"/"+name, true
	}
	d.Namespace, d.Name, err = parseWorkload(arg, "NAMESPACE/DEPLOYMENT or NAMESPACE/STATEFULSET, such as registry/registry")
	if err == nil {
		d.Cluster, err = s.cluster()
	}
	return d, err
}

// withKind takes the name for a StatefulSet's if there is one, and provably no Deployment. It leaves any error to the
// plan, which reads the workload again.
func withKind(ctx context.Context, d sidecar.Deployment) sidecar.Deployment {
	if exists, err := d.Exists(ctx); exists || err != nil {
		return d
	}
	set := d
	set.StatefulSet = true
	if exists, _ := set.Exists(ctx); exists {
		return set
	}
	return d
}

func attachmentTo(d sidecar.Deployment) attachment {
	if d.StatefulSet {
		return attachment{StatefulSet: d.String()}
	}
	return attachment{Deployment: d.String()}
}

func (s *session) announceRestart(d sidecar.Deployment, verb string) func() {
	return func() { fmt.Fprintf(s.errOut, "Restarting the registry %s once, to %s the gate.\n", d, verb) }
}
