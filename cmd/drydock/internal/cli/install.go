package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/helm"
	"github.com/drydock-ops/drydock/kube/install"
	"github.com/drydock-ops/drydock/worker"
)

func init() { register(installCommand) }

type installFlags struct {
	install.Request
	container, valuesFile string
	timeout               api.Duration
	yes                   bool
}

// installation is the JSON output of install.
type installation struct {
	Outcome   api.Outcome      `json:"outcome"`
	Release   string           `json:"release"`
	Image     string           `json:"image"`
	Target    string           `json:"target,omitempty"`
	Changes   []install.Change `json:"changes,omitempty"`
	Restarted bool             `json:"restarted"`
	Printed   string           `json:"printed,omitempty"`
	Warnings  []api.Warning    `json:"warnings,omitempty"`
	Findings  []api.Finding    `json:"findings,omitempty"`
}

func installCommand(s *session) *cobra.Command {
	f := installFlags{timeout: api.Duration(10 * time.Minute)}
	command := &cobra.Command{
		Use: "install [NAMESPACE/NAME]", Short: "Install or upgrade Drydock in a cluster, and set it up for a registry",
		Long: "Check the cluster, build Drydock's image and push it with your registry login, and install the chart as a Helm release.\n" +
			"For the registry NAMESPACE/NAME, also add a target and attach the gate, which restarts the registry once. Then run doctor.\n" +
			"The command shows all that it will change, and asks once. It needs neither Docker, Helm nor kubectl.\n\n" +
			"Run it again to upgrade, or to add another registry. The release keeps its other values.\n" +
			"The release is the cluster's only one, or the one that --release names. A first one is drydock/drydock.",
		Example: "  drydock install registry/registry --image ghcr.io/me/drydock\n" +
			"  drydock install ci/cache --target ci\n" +
			"  drydock install --values values.yaml",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.check(command, len(args) > 0); err != nil {
				return err
			}
			request, err := s.installRequest(command.Context(), f, args)
			if err != nil {
				return err
			}
			return s.install(command.Context(), request, f.yes)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.Image, "image", "",
		"the `REPOSITORY` to push Drydock's image to, with an optional tag; not in the registry itself "+
			"(default: that of the release's image)")
	flags.StringVar(&f.Gate.PullSecret, "pull-secret", "",
		"the `NAME` of a Secret that can pull the images; it is copied from the registry's namespace to Drydock's, or the other way")
	flags.StringVar(&f.TemporalImage, "temporal-image", "", "the `IMAGE` of the bundled Temporal, such as a mirror of the chart's default")
	flags.StringArrayVar(&f.Binaries, "binary", nil,
		"a static Linux build of Drydock to put in the image, instead of this program or one built with Go; repeat for each architecture")
	flags.StringVarP(&f.valuesFile, "values", "f", "", "a `FILE` of the chart's values, to lay over those of the release")
	flags.StringVar(&f.Target, "target", "", "the `NAME` of the registry's target (default: the name of its workload)")
	flags.BoolVar(&f.Downgrade, "downgrade", false, "replace a newer version of Drydock; first restore the ledger if that version migrated it")
	flags.BoolVar(&f.Print, "print", false, "push the image and print the manifests, for GitOps; the cluster is only read")
	flags.Var(&f.timeout, "timeout", "how long to wait for each new pod")
	flags.BoolVar(&f.SkipTrial, "skip-trial", false, "skip the dry run in which the API server checks the registry's new pod")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask for confirmation")
	addGateFlags(command, &f.Gate, &f.container)
	return command
}

func (f *installFlags) check(command *cobra.Command, hasRegistry bool) error {
	flags := command.Flags()
	for _, flag := range []string{"target", "container", "host", "requests", "limits", "skip-trial"} {
		if flags.Changed(flag) && !hasRegistry {
			return api.BadInput("--%s applies only to a registry; add its NAMESPACE/NAME", flag)
		}
	}
	for _, flag := range []string{"image", "pull-secret", "temporal-image", "values", "target"} {
		if flags.Changed(flag) && flags.Lookup(flag).Value.String() == "" {
			return api.BadInput("--%s is empty; give it a value, or leave it out", flag)
		}
	}
	if _, err := name.ParseReference(f.TemporalImage); err != nil && f.TemporalImage != "" {
		return api.BadInput("--temporal-image is not a valid reference: %v", err)
	}
	if secret := f.Gate.PullSecret; secret != "" && len(validation.IsDNS1123Subdomain(secret)) > 0 {
		return api.BadInput("--pull-secret takes only the name of a Secret, such as ghcr-login")
	}
	return checkWait(f.timeout)
}

func checkWait(timeout api.Duration) error {
	if timeout <= 0 {
		return api.BadInput("--timeout must be longer than 0s, because each step waits for the one before it")
	}
	return nil
}

func (s *session) installRequest(ctx context.Context, f installFlags, args []string) (request install.Request, err error) {
	request = f.Request
	request.Timeout, request.CheckConfig = f.timeout.Std(), checkRenderedConfig
	request.Say = func(line string) { fmt.Fprintln(s.errOut, line) }
	if request.Values, err = readValues(f.valuesFile); err != nil {
		return request, err
	}
	if len(args) > 0 {
		d, err := s.findRegistry(ctx, args[0])
		if err != nil {
			return request, err
		}
		d.Container, request.Registry = f.container, &d
	}
	request.Release, err = s.openRelease(ctx)
	return request, err
}

// readValues checks the file before Helm reads it, so that an error has the file's line and Helm misreads no number.
func readValues(path string) (helm.Values, error) {
	if path == "" {
		return nil, nil
	}
	text, err := worker.ReadConfig(path)
	if err != nil {
		return nil, err
	}
	if err := worker.CheckPartialValues(path, text); err != nil {
		return nil, err
	}
	values, err := helm.ParseValues(text)
	if err != nil {
		return nil, api.BadInput("%s: %v", path, err)
	}
	return values, nil
}

func checkRenderedConfig(text []byte) ([]api.Warning, error) {
	config, err := worker.ParseConfig("worker.yaml", text)
	if err == nil {
		err = config.CheckCrons()
	}
	if err != nil {
		return nil, fmt.Errorf("nothing was changed, because the worker would reject the configuration that the values give: %w", err)
	}
	return config.Warnings(), nil
}

// openRelease reads the Helm release that the user means, which need not be installed.
func (s *session) openRelease(ctx context.Context) (*helm.Release, error) {
	cluster, err := s.cluster()
	if err != nil {
		return nil, err
	}
	found, err := s.findRelease(ctx, cluster)
	if errors.Is(err, errNoRelease) {
		found.Namespace, found.Name, _ = strings.Cut(cmp.Or(s.release, "drydock/drydock"), "/")
	} else if err != nil {
		return nil, err
	}
	release, err := helm.Open(cluster, found.Namespace, found.Name)
	if err != nil {
		return nil, err
	}
	given := func(flag, value string) string {
		if value == "" {
			return ""
		}
		return " --" + flag + " " + api.ShellWord(value)
	}
	release.Flags = helm.Flags{Cluster: given("kubeconfig", s.kubeconfig) + given("context", s.context), Release: given("release", s.release)}
	return release, nil
}

func (s *session) install(ctx context.Context, request install.Request, yes bool) error {
	plan, err := install.NewPlan(ctx, request)
	if err != nil {
		return err
	}
	release := request.Release
	answer := installation{
		Outcome: api.OutcomeSucceeded, Release: release.Namespace + "/" + release.Name,
		Image: plan.Image.String(), Target: plan.Target, Warnings: plan.Warnings,
	}
	if request.Print {
		return s.printInstallation(ctx, plan, answer)
	}
	answer.Changes = plan.Changes()
	showChanges(s.errOut, answer.Changes)
	showWarnings(s.errOut, plan.Warnings)
	if err := s.confirm(ctx, yes, "Make these changes?"); err != nil {
		return err
	}
	if err := plan.Apply(ctx); err != nil {
		return err
	}
	showWarnings(s.errOut, plan.Warnings[len(answer.Warnings):])
	s.useRelease(release.Namespace, release.Name)
	answer.Warnings, answer.Restarted, answer.Findings = plan.Warnings, plan.Restarts(), s.diagnose(ctx)
	return s.concludeInstallation(answer, release.Flags)
}

func (s *session) printInstallation(ctx context.Context, plan *install.Plan, answer installation) error {
	showWarnings(s.errOut, plan.Warnings)
	text, err := plan.Manifests(ctx)
	if err != nil {
		return err
	}
	if err := plan.Push(ctx); err != nil {
		return err
	}
	answer.Printed = string(text)
	return emit(s, answer, func(w io.Writer) { fmt.Fprint(w, answer.Printed) })
}

func (s *session) concludeInstallation(answer installation, flags helm.Flags) error {
	// A full volume is the reason for installing, and no fault of the installation.
	faulty := slices.ContainsFunc(answer.Findings, func(f api.Finding) bool {
		return f.Problem != "" && !strings.HasPrefix(f.Check, "volume of ")
	})
	if faulty {
		answer.Outcome = api.OutcomeFailed
	}
	err := emit(s, answer, func(w io.Writer) {
		showFindings(w, answer.Findings)
		switch {
		case faulty:
		case answer.Target == "":
			fmt.Fprintln(w, "Drydock is installed.")
		default:
			fmt.Fprintf(w, "Drydock is installed. To see what it would free, run: drydock registry gc %s --dry-run%s\n", answer.Target, flags)
		}
	})
	if err == nil && faulty {
		return api.Failed(`Drydock is installed, but doctor found a problem; follow its remedy, and then run "drydock doctor%s"`, flags)
	}
	return err
}

func showChanges(w io.Writer, changes []install.Change) {
	fmt.Fprintln(w, "This will:")
	for _, change := range changes {
		fmt.Fprintf(w, "  %-8s %s\n", change.Verb, change.What)
	}
}
