package job

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// reviewRun counts every run as destructive, because Drydock cannot know what the user's Job does.
func (*Kind) reviewRun(_ context.Context, _ string, r api.JobRunRequest) (activities.Review, error) {
	if r.DryRun {
		return activities.Review{}, nil
	}
	dry := r
	dry.DryRun = true
	return activities.Review{DryRun: dry, Read: func(dryRun *activities.Operation) (activities.Reviewed, error) {
		report, err := activities.Succeeded[api.JobRunReport](dryRun)
		if err != nil {
			return activities.Reviewed{}, err
		}
		reviewed := activities.Reviewed{Request: r, Summary: fmt.Sprintf("Run %s once in namespace %s, with PVC %s to itself.",
			strings.Join(report.Images, ", "), report.Namespace, strings.Join(report.Claims, ", "))}
		planned, err := activities.SpecOf[spec](dryRun)
		for _, container := range kube.Containers(&planned.Template.Spec) {
			reviewed.Notes = append(reviewed.Notes, fmt.Sprintf("container %s runs: %s", container.Name, commandLine(container)))
		}
		if report.FailureIsSafe {
			reviewed.Notes = append(reviewed.Notes, "the workloads start again even if the Job fails")
		}
		if report.After != "" {
			reviewed.Notes = append(reviewed.Notes,
				"it follows operation "+report.After+", whose work may be half done; the workloads start if this Job succeeds")
		}
		for _, workload := range report.Workloads {
			reviewed.Details = append(reviewed.Details, "stop "+workload.Kind+" "+workload.Name+" meanwhile")
		}
		return reviewed, err
	}}, nil
}

// commandLine keeps each argument on one line, with its line breaks escaped, so that a script's lines cannot run together.
func commandLine(container corev1.Container) string {
	var words []string
	if len(container.Command) == 0 {
		words = []string{"the entrypoint of " + container.Image}
	}
	for _, word := range slices.Concat(container.Command, container.Args) {
		if word == "" || strings.ContainsAny(word, " \t\r\n\"'") {
			word = fmt.Sprintf("%q", word)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
