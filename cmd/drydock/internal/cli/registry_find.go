package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/registry/look"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// foundRegistries is the JSON output of "registry usage" and "registry check" when they have no argument.
type foundRegistries struct {
	Outcome    api.Outcome     `json:"outcome"`
	Cause      api.Cause       `json:"cause,omitempty"`
	Message    string          `json:"message,omitempty"`
	Registries []foundRegistry `json:"registries"`
}

type foundRegistry struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Store   string `json:"store,omitempty"`
	Gated   bool   `json:"gated"`
	Refusal string `json:"refusal,omitempty"`
	// Result is missing if the store is not one that Drydock can read.
	Result *api.RawResult `json:"result,omitempty"`
}

// lookAtAll says what Drydock can do with each of the cluster's registries, and then reads those that it can.
func (s *session) lookAtAll(ctx context.Context, read func(sidecar.Deployment) (api.RawResult, error)) error {
	found, err := s.findRegistries(ctx)
	if err != nil {
		return err
	}
	all := make([]foundRegistry, len(found))
	for i, f := range found {
		all[i] = describeRegistry(f, f.Judge(ctx))
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// Text is printed as it becomes known, and JSON as one object at the end.
	text := s.out
	if s.format == "json" {
		text = io.Discard
	}
	showRegistries(text, all)
	for i, f := range found {
		if all[i].Store == "" {
			continue
		}
		result, err := read(f.Deployment)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if failure := api.AsError(err); failure != nil {
			result.Outcome, result.Cause, result.Message = failure.Cause.Outcome(), failure.Cause, failure.Message
		}
		all[i].Result = &result
		fmt.Fprintf(text, "\n%s\n", all[i].Name)
		showReport(text, result)
		if result.Err() != nil {
			fmt.Fprintf(text, "%s: %s\n", result.Outcome, result.Message)
		}
	}
	answer := foundRegistries{Outcome: api.OutcomeSucceeded, Registries: all}
	failure := api.AsError(overall(all))
	if failure != nil {
		answer.Outcome, answer.Cause, answer.Message = failure.Cause.Outcome(), failure.Cause, failure.Message
	}
	if err := emit(s, answer, func(w io.Writer) { showNextStep(w, all) }); err != nil {
		return err
	}
	return failure.Err()
}

// findRegistries searches the whole cluster, or only the context's namespace if the user may not do more.
func (s *session) findRegistries(ctx context.Context) ([]look.Found, error) {
	cluster, err := s.cluster()
	if err != nil {
		return nil, fmt.Errorf("%w, or give a TARGET or --root DIR", err)
	}
	where := "cluster " + cluster.Context
	found, err := look.Find(ctx, cluster, "")
	if apierrors.IsForbidden(err) {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = s.kubeconfig
		config := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.context})
		namespace, _, _ := config.Namespace() // The same files were just read without an error.
		where = "namespace " + namespace
		fmt.Fprintf(s.errOut, "You may not list the workloads of all namespaces, so only %s is searched.\n", where)
		found, err = look.Find(ctx, cluster, namespace)
	}
	switch {
	case apierrors.IsForbidden(err):
		return nil, api.Refused("%v; name the registry as NAMESPACE/NAME", err)
	case err != nil:
		return nil, fmt.Errorf("searching %s for registries: %w", where, err)
	case len(found) == 0:
		return nil, api.Refused("no workload in %s looks like a Distribution registry; if one is, name it as NAMESPACE/NAME", where)
	}
	return found, nil
}

func describeRegistry(f look.Found, verdict look.Verdict) foundRegistry {
	r := foundRegistry{Name: look.Argument(f.Deployment), Kind: f.Kind, Gated: verdict.Gated}
	if verdict.Readable {
		r.Store = verdict.Store.String()
	}
	if verdict.Refusal != nil {
		r.Refusal = verdict.Refusal.Error()
	}
	return r
}

func showRegistries(w io.Writer, all []foundRegistry) {
	var rows [][]string
	for _, r := range all {
		row := []string{r.Name, r.Kind, r.Store, "can be installed"}
		if r.Store == "" {
			row[2] = "-"
		}
		if r.Refusal != "" {
			row[3] = "would refuse it"
		} else if r.Gated {
			row[3] = "has its gate there"
		}
		rows = append(rows, row)
	}
	table(w, []string{"REGISTRY", "KIND", "STORE", "DRYDOCK"}, rows)
	for _, r := range all {
		if r.Refusal != "" {
			fmt.Fprintf(w, "\nRefused: %s\n", namedOnce(r.Name, r.Refusal))
		}
	}
}

// namedOnce puts the name before a message that does not have it already.
func namedOnce(name, message string) string {
	if strings.Contains(message, name) {
		return message
	}
	return name + ": " + message
}

func showNextStep(w io.Writer, all []foundRegistry) {
	next := slices.IndexFunc(all, func(r foundRegistry) bool { return r.Refusal == "" && !r.Gated })
	if next >= 0 {
		fmt.Fprintf(w, "\nNothing was installed. To collect garbage, run this with a repository in another registry:\n"+
			"  drydock install %s --image REPOSITORY\n", all[next].Name)
	}
}

// overall fails if reading any registry did. A refusal is part of the answer, unless nothing was read at all.
func overall(all []foundRegistry) error {
	read := false
	for _, r := range all {
		switch {
		case r.Result == nil || r.Result.Cause == api.CauseRefused:
		case r.Result.Err() != nil:
			return fmt.Errorf("%s: %w", r.Name, r.Result.Err())
		default:
			read = true
		}
	}
	if !read {
		return api.Refused("no registry could be read")
	}
	return nil
}
