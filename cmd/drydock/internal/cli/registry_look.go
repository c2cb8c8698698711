package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/kube/registry/look"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// These are the commands' work when they have neither a worker nor --root.
var (
	usageInPod = look.Work[registry.UsageOptions, api.RegistryUsageReport]{Command: "look-usage", Do: registry.Usage}
	checkInPod = look.Work[bool, api.RegistryCheckReport]{Command: "look-check", Do: registry.Check}
)

func init() {
	registerLook(usageInPod)
	registerLook(checkInPod)
}

func registerLook[Input, Report any](work look.Work[Input, Report]) {
	executors = append(executors, func() *cobra.Command {
		serve := func(command *cobra.Command, args []string) error {
			return work.Serve(command.Context(), args[0], command.InOrStdin(), command.OutOrStdout())
		}
		return &cobra.Command{Use: work.Command + " ROOT", Args: arguments("ROOT"), RunE: serve}
	})
}

// lookFlags let a command that only reads take a registry's workload, or no argument, in place of a TARGET.
type lookFlags struct {
	look.Options
	// chosen is set if the command line asks for that. The workload is empty if the registries are to be found.
	chosen       bool
	workload, id string
}

// add must be called after storeFlags.add.
func (f *lookFlags) add(command *cobra.Command, store *storeFlags) {
	command.Use = command.Name() + " [NAMESPACE/NAME | TARGET | --root DIR]"
	command.Long += "\n\n" +
		"NAMESPACE/NAME is the registry's workload, and needs only your kubeconfig: a short-lived pod of the registry's own\n" +
		"image reads the store. With no argument, the command finds the cluster's registries, says which of them Drydock\n" +
		"would refuse, and reads each. A TARGET is read by the worker."
	f.Resources = corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	flags := command.Flags()
	flags.StringVar(&f.Image, "image", "", "the short-lived pod's image, if the registry's has no shell: one that has, or Drydock's own")
	flags.StringVar(&f.Binary, "binary", "",
		"the static Linux drydock `FILE` to send to that pod (default this program if it fits, or else one that Go builds)")
	flags.Var(amounts(f.Resources.Requests), "requests", "resource requests for that pod, such as cpu=50m,memory=64Mi")
	flags.Var(amounts(f.Resources.Limits), "limits", "resource limits for that pod, such as memory=2Gi")

	otherArgs := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		f.chosen = !flags.Changed("root") && (len(args) == 0 || strings.Contains(args[0], "/"))
		for _, name := range []string{"image", "binary", "requests", "limits"} {
			if flags.Changed(name) && !f.chosen {
				return fmt.Errorf("--%s applies only to NAMESPACE/NAME, or with no argument; for a TARGET or --root, leave it out", name)
			}
		}
		switch {
		case !f.chosen:
			return otherArgs(command, args)
		case store.detach:
			return errors.New("--detach needs a TARGET: without one, the work ends with this command")
		case len(args) > 1:
			return arguments("NAMESPACE/NAME")(command, args)
		case len(args) == 1:
			f.workload = args[0]
		}
		f.id = store.id
		return nil
	}
}

// findRegistry resolves NAMESPACE/NAME to a Deployment or a StatefulSet.
func (s *session) findRegistry(ctx context.Context, arg string) (sidecar.Deployment, error) {
	d, err := s.registryWorkload(arg)
	if err != nil {
		return d, err
	}
	return withKind(ctx, d), nil
}

func (s *session) lookUsage(ctx context.Context, flags lookFlags, request api.RegistryUsageRequest, top int) error {
	if err := api.ValidateRepoPatterns(request.Repos); err != nil {
		return err
	}
	options := registry.UsageOptions{Repos: request.Repos, KeepUntagged: request.KeepUntagged}
	return s.lookAt(ctx, flags, func(d sidecar.Deployment) (api.RawResult, error) {
		plan, err := look.NewPlan(ctx, d, flags.Options)
		if err != nil {
			return api.RawResult{}, err
		}
		return local(ctx, s, api.WorkflowRegistryUsage, func(progress func(api.Progress)) (api.RegistryUsageReport, error) {
			report, err := usageInPod.Run(ctx, plan, options, progress)
			if err == nil {
				compareWithEarlierRuns(d.Cluster.Config.Host+" "+look.Argument(d), request, &report)
			}
			return largestRows(report, top), err
		})
	})
}

func (s *session) lookCheck(ctx context.Context, flags lookFlags, deep bool) error {
	return s.lookAt(ctx, flags, func(d sidecar.Deployment) (api.RawResult, error) {
		plan, err := look.NewPlan(ctx, d, flags.Options)
		if err != nil {
			return api.RawResult{}, err
		}
		if plan.Live.PullThrough() {
			return api.RawResult{}, registry.ErrCheckOfCache
		}
		return local(ctx, s, api.WorkflowRegistryCheck, func(progress func(api.Progress)) (api.RegistryCheckReport, error) {
			return checkInPod.Run(ctx, plan, deep, progress)
		})
	})
}

// lookAt reads the registry that the user named, or else all that it finds.
func (s *session) lookAt(ctx context.Context, flags lookFlags, read func(sidecar.Deployment) (api.RawResult, error)) error {
	named := func(d sidecar.Deployment) (api.RawResult, error) {
		result, err := read(d)
		result.ID, result.Target = cmp.Or(flags.id, result.ID), look.Argument(d)
		return result, err
	}
	if flags.workload == "" {
		return s.lookAtAll(ctx, named)
	}
	d, err := s.findRegistry(ctx, flags.workload)
	if err != nil {
		return err
	}
	result, err := named(d.OrReplicaSet(ctx))
	if err != nil {
		return err
	}
	return s.conclude(result)
}
