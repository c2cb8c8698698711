package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/helm"
	"github.com/drydock-ops/drydock/kube/install"
	"github.com/drydock-ops/drydock/starter"
	"github.com/drydock-ops/drydock/worker"
)

func init() { register(uninstallCommand) }

// uninstallation is the JSON output of uninstall.
type uninstallation struct {
	Outcome api.Outcome        `json:"outcome"`
	Release string             `json:"release"`
	Changes []install.Change   `json:"changes"`
	Leaves  []install.Leftover `json:"leaves"`
}

func uninstallCommand(s *session) *cobra.Command {
	var yes, bundled bool
	var valuesFile string
	timeout := api.Duration(10 * time.Minute)
	// The chart's pre-delete hook runs "uninstall FILE DEPLOYMENT" in a pod, which has $DRYDOCK_NAMESPACE.
	isHook := func(args []string) bool { return len(args) == 2 && os.Getenv("DRYDOCK_NAMESPACE") != "" }
	command := &cobra.Command{
		Use: "uninstall", Short: "Remove Drydock from a cluster, and say what stays",
		Long: "Cancel every operation, pause every schedule, and remove the Helm release. It first lists what goes and stays, and asks.\n" +
			"The registries' gates stay, and so do Drydock's own volumes and the space that is set aside for undo. No registry restarts.",
		Args: func(command *cobra.Command, args []string) error {
			if isHook(args) {
				return nil
			}
			return arguments()(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			if isHook(args) {
				return s.endAllOperations(command.Context(), args[0], args[1], bundled)
			}
			if err := checkWait(timeout); err != nil {
				return err
			}
			return s.uninstall(command.Context(), yes, valuesFile, timeout.Std())
		},
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	command.Flags().StringVar(&valuesFile, "save-values", "", "first write the release's values to this new `FILE`, for install's --values")
	command.Flags().Var(&timeout, "timeout", "how long to wait for the operations to end, and for the objects to go")
	command.Flags().BoolVar(&bundled, "bundled-temporal", false, "for the hook: reach Temporal by a port-forward to the Deployment's pod")
	_ = command.Flags().MarkHidden("bundled-temporal") // This fails only for an unknown flag.
	return command
}

func (s *session) uninstall(ctx context.Context, yes bool, valuesFile string, timeout time.Duration) error {
	release, err := s.openRelease(ctx)
	if err != nil {
		return err
	}
	s.useRelease(release.Namespace, release.Name)
	removal, err := install.PlanRemoval(ctx, release, func(target string) []install.Leftover {
		return s.setAside(ctx, target, release.Flags)
	})
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	showChanges(s.errOut, removal.Changes)
	fmt.Fprintln(s.errOut, "It leaves:")
	for _, left := range removal.Leaves {
		fmt.Fprintf(s.errOut, "  %s\n", left.What)
		if left.Remedy != "" {
			fmt.Fprintf(s.errOut, "    to remove it: %s\n", left.Remedy)
		}
	}
	if err := s.confirm(ctx, yes, fmt.Sprintf("Uninstall the %s?", release)); err != nil {
		return err
	}
	if err := saveValues(valuesFile, release.Values); err != nil {
		return api.BadInput("nothing was changed: --save-values: %v", err)
	}
	if err := release.Uninstall(ctx, timeout); err != nil {
		return err
	}
	answer := uninstallation{api.OutcomeSucceeded, release.Namespace + "/" + release.Name, removal.Changes, removal.Leaves}
	return emit(s, answer, func(w io.Writer) { fmt.Fprintln(w, "Drydock is uninstalled.") })
}

// saveValues overwrites no file. Only the user may read it, because values can hold secrets.
func saveValues(path string, values helm.Values) error {
	if path == "" {
		return nil
	}
	text, err := yaml.Marshal(values)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

// setAside asks the worker what a registry's undo windows hold. Without Drydock, no collection will come to free that space.
func (s *session) setAside(ctx context.Context, target string, flags helm.Flags) []install.Leftover {
	fmt.Fprintf(s.errOut, "Looking for what is set aside in target %s.\n", target)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	var result api.Result[api.RegistryUndoReport]
	client, err := s.client(ctx)
	if err == nil {
		result, err = starter.Run[api.RegistryUndoReport](ctx, client, api.RegistryUndoRequest{Target: target, List: true})
	}
	left := install.Leftover{Remedy: fmt.Sprintf("drydock registry gc %s --purge-undo%s, before you uninstall", target, flags)}
	for _, collection := range result.Report.Collections {
		left.SetAsideBytes += collection.Bytes
	}
	amount := size(left.SetAsideBytes)
	switch {
	case err != nil:
		left.What = fmt.Sprintf("any space that is set aside for undo in target %s, which could not be measured: %v", target, err)
		return []install.Leftover{left}
	case len(result.Report.Collections) == 0:
		return nil
	case result.Report.CollectionsOmitted > 0:
		amount = "more than " + amount
	}
	left.What = fmt.Sprintf("%s that is set aside for undo in target %s, which only a later collection frees", amount, target)
	return []install.Leftover{left}
}

func (s *session) endAllOperations(ctx context.Context, file, deployment string, bundledTemporal bool) error {
	config, err := worker.LoadConfig(file)
	if err != nil {
		return err
	}
	if bundledTemporal {
		s.dial = worker.BundledTemporal(config, deployment)
	}
	log := s.logger()
	c, err := s.client(ctx)
	if err != nil {
		log.Warn().Err(err).Msg("Temporal is unreachable, so the uninstall continues without it")
	}
	return worker.Uninstall(log.WithContext(ctx), config, c, deployment)
}
