package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/drydock-ops/drydock/api"
)

// rolloutFlags are those of every command that restarts a workload's pods.
type rolloutFlags struct {
	timeout   api.Duration
	skipTrial bool
}

func (f *rolloutFlags) add(command *cobra.Command) {
	f.timeout = api.Duration(10 * time.Minute)
	command.Flags().Var(&f.timeout, "timeout", "how long to wait for each new pod before the change is taken back; 0s neither waits nor takes it back")
	command.Flags().BoolVar(&f.skipTrial, "skip-trial", false, "do not try the new pod against the API server first")
}

// restarted is a plan that has been applied.
type restarted interface {
	Confirm(ctx context.Context, timeout time.Duration, waiting func(reason string)) error
}

func (s *session) confirmRollout(ctx context.Context, plan restarted, flags rolloutFlags) error {
	if flags.timeout == 0 {
		return nil
	}
	return plan.Confirm(ctx, flags.timeout.Std(), func(reason string) { fmt.Fprintf(s.errOut, "waiting: %s\n", reason) })
}

func addResourceFlags(command *cobra.Command, resources *corev1.ResourceRequirements, container string) {
	resources.Requests, resources.Limits = corev1.ResourceList{}, corev1.ResourceList{}
	const kept = "; a later attach keeps them, and 0 means none"
	command.Flags().Var(amounts(resources.Requests), "requests", "requests of "+container+", such as cpu=50m,memory=64Mi"+kept)
	command.Flags().Var(amounts(resources.Limits), "limits", "limits of "+container+", such as cpu=500m,memory=256Mi"+kept)
}

// amounts is a flag in the form that "kubectl set resources" takes.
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
