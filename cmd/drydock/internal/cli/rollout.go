package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/drydock-ops/drydock/api"
)

// rolloutFlags are the flags that all attach and detach commands share.
type rolloutFlags struct {
	timeout   api.Duration
	skipTrial bool
	// print is set by each command, because the registry's --print takes a format and the members' does not.
	print bool
}

func (f *rolloutFlags) add(command *cobra.Command) {
	f.timeout = api.Duration(10 * time.Minute)
	command.Flags().Var(&f.timeout, "timeout",
		"how long to wait for each new pod before rolling back; with 0s the command neither waits nor rolls back")
	command.Flags().BoolVar(&f.skipTrial, "skip-trial", false, "skip the dry run in which the API server checks the new pod")
}

// attachment is the JSON output of the attach and detach commands. Either Deployment or StatefulSet is set.
type attachment struct {
	Outcome     api.Outcome   `json:"outcome"`
	Deployment  string        `json:"deployment,omitempty"`
	StatefulSet string        `json:"statefulSet,omitempty"`
	Restarted   bool          `json:"restarted"`
	Printed     string        `json:"printed,omitempty"`
	Warnings    []api.Warning `json:"warnings,omitzero"`
}

// rolloutSteps is a plan to attach or detach something, in the form that rollOut runs.
type rolloutSteps struct {
	// answer names the workload. The other fields are filled in by rollOut.
	answer attachment
	// warnings returns all warnings so far. Applying the plan can add more.
	warnings func() []api.Warning
	print    func() ([]byte, error)
	apply    func(context.Context) (restarted bool, err error)
	// confirm waits for the new pods, and rolls back if they do not serve.
	confirm func(ctx context.Context, timeout time.Duration, waiting func(reason string)) error
	// tidy, if set, deletes the RBAC after a detach. It returns false if old pods may still need the RBAC.
	tidy func(context.Context) (bool, error)
	// changed and unchanged are formats for the last line of output. Each takes the workload's name.
	changed, unchanged string
}

// rollOut is the flow of every attach and detach command. It shows the plan's warnings, and then either prints the
// plan or carries it out.
func (s *session) rollOut(ctx context.Context, steps rolloutSteps, flags rolloutFlags) (err error) {
	answer := steps.answer
	answer.Outcome, answer.Warnings = api.OutcomeSucceeded, steps.warnings()
	showWarnings(s.errOut, answer.Warnings)
	if flags.print {
		text, err := steps.print()
		if err != nil {
			return err
		}
		answer.Printed = string(text)
		return emit(s, answer, func(w io.Writer) { fmt.Fprint(w, answer.Printed) })
	}
	if answer.Restarted, err = steps.apply(ctx); err != nil {
		return err
	}
	showWarnings(s.errOut, steps.warnings()[len(answer.Warnings):])
	answer.Warnings = steps.warnings()
	if flags.timeout != 0 {
		waiting := func(reason string) { fmt.Fprintf(s.errOut, "waiting: %s\n", reason) }
		if err := steps.confirm(ctx, flags.timeout.Std(), waiting); err != nil {
			return err
		}
	}
	if steps.tidy != nil {
		tidied, err := steps.tidy(ctx)
		if err != nil {
			return err
		}
		if !tidied {
			fmt.Fprintln(s.errOut,
				"Drydock's Role was not deleted, because old pods may still need it. Run detach again once they have been replaced.")
		}
	}
	summary := steps.unchanged
	if answer.Restarted {
		summary = steps.changed
	}
	return emit(s, answer, func(w io.Writer) { fmt.Fprintf(w, summary, cmp.Or(answer.Deployment, answer.StatefulSet)) })
}

// parseWorkload splits a NAMESPACE/NAME argument. Form describes the expected argument in the error.
func parseWorkload(arg, form string) (namespace, name string, err error) {
	namespace, name, _ = strings.Cut(arg, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", "", api.BadInput("%q is not %s", arg, form)
	}
	return namespace, name, nil
}

func addResourceFlags(command *cobra.Command, resources *corev1.ResourceRequirements, container string) {
	resources.Requests, resources.Limits = corev1.ResourceList{}, corev1.ResourceList{}
	const kept = "; a later attach keeps them, and an amount of 0 removes one"
	command.Flags().Var(amounts(resources.Requests), "requests", "resource requests for "+container+", such as cpu=50m,memory=64Mi"+kept)
	command.Flags().Var(amounts(resources.Limits), "limits", "resource limits for "+container+", such as cpu=500m,memory=256Mi"+kept)
}

// amounts is a flag value such as cpu=100m,memory=256Mi, the form that "kubectl set resources" takes.
type amounts corev1.ResourceList

func (amounts) String() string { return "" }
func (amounts) Type() string   { return "amounts" }

func (a amounts) Set(text string) error {
	known := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
	for item := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		if !slices.Contains(known, corev1.ResourceName(name)) {
			return fmt.Errorf("%q is not cpu, memory or ephemeral-storage; write it like cpu=100m,memory=256Mi", name)
		}
		amount, err := resource.ParseQuantity(value)
		if err != nil || amount.Sign() < 0 {
			return fmt.Errorf("%q is not an amount of %s; write it like cpu=100m,memory=256Mi", value, name)
		}
		a[corev1.ResourceName(name)] = amount
	}
	return nil
}
