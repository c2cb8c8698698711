package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/internal/kubemessage"
	"github.com/drydock-ops/drydock/kube"
)

func unusable(right deploy.Right, namespace, why string) error {
	return api.Refused(`nothing was changed: %s cannot be trusted, because ValidatingAdmissionPolicy %s %s; `+
		`run helm upgrade, or without the chart: drydock setup approvals -n %s | kubectl apply -f -`,
		right.Plural, right.Policy(namespace), why, namespace)
}

// JoinSeals makes the seal of a proposal from those of its quorums' namespaces, in their order.
func JoinSeals(seals []string) string { return strings.Join(seals, ", ") }

// Seal checks that the admission policy for a namespace's approvals or overrides is Drydock's own and is in force. It returns
// a text that changes whenever the policy or its binding is edited or replaced.
func Seal(ctx context.Context, cluster *kube.Cluster, right deploy.Right, namespace string) (string, error) {
	seal, err := readSeal(ctx, cluster, right, namespace)
	if err != nil {
		return "", err
	}
	probe := Ballot{Proposal: api.Proposal{ID: "probe", Resource: "targets"}}
	forged := probe.decision(box{right, api.Quorum{Target: "probe"}}, "someone else", Verdict(right.Verb), "")
	// The API server takes about a second to load a new policy.
	err = kube.Until(ctx, 5*time.Second, func(ctx context.Context) error {
		_, err := cluster.CoreV1().ConfigMaps(namespace).Create(ctx, forged, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		switch {
		case err == nil:
			return kube.Waiting("the policy is not in force")
		case kubemessage.DeniedByPolicy(err, right.Policy(namespace)):
			return nil
		}
		return fmt.Errorf("testing the admission policy for %s with a dry run: %w", right.Plural, err)
	})
	if kube.IsWaiting(err) {
		return "", unusable(right, namespace, "accepts a forged name")
	}
	return seal, err
}

func readSeal(ctx context.Context, cluster *kube.Cluster, right deploy.Right, namespace string) (string, error) {
	var want admissionv1.ValidatingAdmissionPolicy
	manifest, _, _ := strings.Cut(right.Manifests(namespace), "\n---\n")
	if err := yaml.UnmarshalStrict([]byte(manifest), &want); err != nil {
		return "", err
	}
	client := cluster.AdmissionregistrationV1()
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{}
	policy, err := client.ValidatingAdmissionPolicies().Get(ctx, want.Name, metav1.GetOptions{})
	if err == nil {
		binding, err = client.ValidatingAdmissionPolicyBindings().Get(ctx, want.Name, metav1.GetOptions{})
	}
	switch spec := binding.Spec; {
	case apierrors.IsNotFound(err):
		return "", unusable(right, namespace, "or its binding does not exist")
	case err != nil:
		return "", fmt.Errorf("reading the admission policy for %s: %w", right.Plural, err)
	case !equality.Semantic.DeepEqual(want.Spec, policy.Spec):
		return "", unusable(right, namespace, "differs from the one that this version of Drydock installs")
	case spec.PolicyName != want.Name || spec.MatchResources != nil || !slices.Contains(spec.ValidationActions, admissionv1.Deny):
		return "", unusable(right, namespace, "has a binding that does not enforce it for every request")
	}
	return fmt.Sprintf("%s/%d %s/%d", policy.UID, policy.Generation, binding.UID, binding.Generation), nil
}
