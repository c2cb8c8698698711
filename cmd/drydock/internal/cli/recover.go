package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/worker"
)

func init() { register(recoverCommand) }

func recoverCommand(s *session) *cobra.Command {
	var target, namespace, reason string
	command := &cobra.Command{
		Use: "recover [--direct TARGET]", Short: "End operations whose Temporal workflow was terminated or lost", Args: arguments(),
		Long: "End operations whose Temporal workflow was terminated or lost. Workers also do this every minute.\n\n" +
			"With --direct, the command needs only a kubeconfig. It stops the pod of the target's Job, waits until the kubelet\n" +
			"reports that the pod has ended, and lets writers resume. The workflow records the outcome when it next runs.",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if command.Flags().Changed("direct") {
				return s.recoverDirectly(ctx, namespace, target, reason)
			}
			if namespace != "" || reason != "" {
				return api.BadInput("--namespace and --assume-stopped only go with --direct; add --direct TARGET, or leave them out")
			}
			c, err := s.client(ctx)
			if err != nil {
				return err
			}
			found, err := c.Recover(ctx)
			if err != nil {
				return err
			}
			return s.showRecovery(found)
		},
	}
	command.Flags().StringVar(&target, "direct", "", "end this `TARGET`'s operations without Temporal or the ledger")
	command.Flags().StringVarP(&namespace, "namespace", "n", "", "the target's namespace (default: search all namespaces)")
	command.Flags().StringVar(&reason, "assume-stopped", "", "let writers resume without proof that the Job's pod has stopped, "+
		"and despite the objections last shown; `REASON` says how you made sure")
	return command
}

func (s *session) recoverDirectly(ctx context.Context, namespace, target, reason string) error {
	if err := api.ValidateTarget(target); err != nil {
		return err
	}
	cluster, err := s.cluster()
	if err != nil {
		return err
	}
	anchors, err := cluster.Anchors(ctx, namespace, target)
	if err != nil {
		return err
	}
	var resolution *api.Resolution
	if reason != "" {
		resolution = &api.Resolution{By: requester(), Reason: reason}
	}
	env, found := activities.Env{Cluster: cluster}, api.Recovery{Operations: []api.Status{}, Warnings: []api.Warning{}}
	for _, anchor := range anchors {
		// Two installations of Drydock may each have a target of this name, and only one of them may need recovery.
		if other := anchors[0].Scope().Namespace; other != anchor.Scope().Namespace {
			return api.BadInput("target %s has operations in namespaces %s and %s; choose one with --namespace",
				target, other, anchor.Scope().Namespace)
		}
	}
	for _, anchor := range anchors {
		fmt.Fprintf(s.errOut, "Ending operation %s\n", anchor.ID)
		status := api.Status{ID: anchor.ID, Operation: anchor.Workflow, Target: target, Step: api.StepDone}
		switch err := activities.EndDirectly(ctx, env, worker.Kinds(env), anchor.Scope(), resolution); {
		case api.CauseOf(err) == api.CauseNeedsAttention:
			status.Step, status.Attention = api.StepNeedsAttention, &api.Attention{
				Reason: err.Error(),
				Remedy: `once you have made sure that writers can safely resume, run this command again with --assume-stopped "REASON"`,
			}
		case err != nil:
			return err
		default:
			status.Waiting = "writers may write again; the workflow will record the outcome when it next runs"
		}
		found.Operations = append(found.Operations, status)
	}
	return s.showRecovery(found)
}

func (s *session) showRecovery(found api.Recovery) error {
	err := emit(s, found, func(w io.Writer) {
		if len(found.Operations) == 0 {
			fmt.Fprintln(w, "No operation needed recovery.")
		}
		for _, op := range found.Operations {
			fmt.Fprintf(w, "%s: %s\n", op.ID, op)
		}
		showWarnings(w, found.Warnings)
	})
	for _, op := range found.Operations {
		if op.Attention != nil {
			err = errors.Join(err, api.NeedsAttention("operation %s needs attention", op.ID))
		}
	}
	return err
}
