package stop

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// PolicyName returns the name of the operation's admission policy and of its binding. Both are cluster-scoped, so the
// name includes the namespace.
func PolicyName(scope kube.Scope) string { return scope.Name() + "." + scope.Namespace }

// policy builds the admission policy that rejects new pods in the namespace if they mount one of the PVCs or belong to
// one of the workloads. The operation's own pods are exempt.
func (s Stop) policy() (*admissionv1.ValidatingAdmissionPolicy, *admissionv1.ValidatingAdmissionPolicyBinding) {
	meta := s.meta(PolicyName(s.Scope))
	meta.Namespace = ""
	claims := make([]string, len(s.Set.Claims))
	for i, claim := range s.Set.Claims {
		claims[i] = strconv.Quote(claim)
	}
	owners := []string{"false"}
	for _, m := range s.Set.Members {
		owners = append(owners, "("+m.madeInCEL()+")")
	}
	spec := admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Fail),
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Set.Namespace}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}}},
		},
		Variables: []admissionv1.Variable{
			{Name: "labels", Expression: `has(object.metadata.labels) ? object.metadata.labels : {}`},
			{
				Name: "executor", Expression: fmt.Sprintf(`%[1]q in variables.labels && variables.labels[%[1]q] == %[2]q`,
					kube.LabelOperation, s.Scope.Name()),
			},
			{Name: "mounts", Expression: `has(object.spec.volumes) && object.spec.volumes.exists(v, has(v.persistentVolumeClaim) && ` +
				`v.persistentVolumeClaim.claimName in [` + strings.Join(claims, ", ") + `])`},
			{
				Name: "stopped", Expression: `has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(o, ` +
					strings.Join(owners, " || ") + `)`,
			},
		},
		Validations: []admissionv1.Validation{{
			Expression: `variables.executor || !(variables.mounts || variables.stopped)`,
			Reason:     new(metav1.StatusReasonForbidden),
			Message: fmt.Sprintf("target %s is stopped for maintenance; see: drydock status %s",
				s.Scope.Target, api.ShellWord(s.Scope.ID)),
		}},
	}
	return &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: spec},
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}}
}

func (s Stop) createPolicy(ctx context.Context, options metav1.CreateOptions) error {
	policy, binding := s.policy()
	client := s.Cluster.AdmissionregistrationV1()
	_, err := client.ValidatingAdmissionPolicies().Create(ctx, policy, options)
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = client.ValidatingAdmissionPolicyBindings().Create(ctx, binding, options)
	}
	switch {
	case apierrors.IsNotFound(err):
		return api.Refused("the cluster has no ValidatingAdmissionPolicy; stopping workloads needs Kubernetes 1.30 or later")
	case err != nil && !apierrors.IsAlreadyExists(err):
		return fmt.Errorf("creating ValidatingAdmissionPolicy %s and its binding: %w", policy.Name, err)
	}
	return nil
}

// policyStands returns an error if the policy or its binding has been deleted or edited.
func (s Stop) policyStands(ctx context.Context) error {
	name, client := PolicyName(s.Scope), s.Cluster.AdmissionregistrationV1()
	policy, err := client.ValidatingAdmissionPolicies().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return kube.Found(err, "ValidatingAdmissionPolicy", name)
	}
	binding, err := client.ValidatingAdmissionPolicyBindings().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return kube.Found(err, "ValidatingAdmissionPolicyBinding", name)
	}
	if policy.Generation > 1 || binding.Generation > 1 {
		return api.Refused("ValidatingAdmissionPolicy %s or its binding was edited during the operation, "+
			"so it may not keep other pods off the PVCs", name)
	}
	return nil
}

func (s Stop) deletePolicy(ctx context.Context) error {
	name, client := PolicyName(s.Scope), s.Cluster.AdmissionregistrationV1()
	if err := remove(ctx, s, client.ValidatingAdmissionPolicyBindings(), name); err != nil {
		return fmt.Errorf("deleting ValidatingAdmissionPolicyBinding %s: %w", name, err)
	}
	if err := remove(ctx, s, client.ValidatingAdmissionPolicies(), name); err != nil {
		return fmt.Errorf("deleting ValidatingAdmissionPolicy %s: %w", name, err)
	}
	return nil
}

type remover[T metav1.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// remove deletes an object that this operation created. It leaves alone an object with a higher epoch (fencing number),
// which belongs to a later operation with the same ID.
func remove[T metav1.Object](ctx context.Context, s Stop, client remover[T], name string) error {
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if err == nil && kube.Epoch(object) <= s.RestoreEpoch {
		err = client.Delete(ctx, name, kube.DeleteExactly(object))
	}
	return kube.IgnoreNotFound(err)
}

// meta returns the metadata for an object that Close creates.
func (s Stop) meta(name string) metav1.ObjectMeta {
	meta := s.Scope.Meta(name)
	meta.Labels[Label] = "true"
	_ = kube.Fence(&meta, s.Epoch) // Fence fails only on an object with a higher epoch, and this one is new.
	return meta
}
