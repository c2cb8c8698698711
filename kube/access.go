package kube

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Denied returns the actions in the RBAC rules that this connection is not allowed to take, such as "create jobs". An
// empty namespace asks about the whole cluster.
func (c *Cluster) Denied(ctx context.Context, namespace string, rules []rbacv1.PolicyRule) (denied []string, err error) {
	for _, rule := range rules {
		for _, attributes := range expand(rule) {
			attributes.Namespace = namespace
			review := &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &attributes},
			}
			if review, err = c.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{}); err != nil {
				return nil, fmt.Errorf("asking Kubernetes which permissions Drydock has: %w", err)
			}
			if !review.Status.Allowed {
				denied = append(denied, strings.TrimSuffix(attributes.Verb+" "+attributes.Resource+"/"+attributes.Subresource, "/"))
			}
		}
	}
	return denied, nil
}

func expand(rule rbacv1.PolicyRule) (all []authorizationv1.ResourceAttributes) {
	var name string
	if len(rule.ResourceNames) > 0 {
		name = rule.ResourceNames[0]
	}
	for _, group := range rule.APIGroups {
		for _, path := range rule.Resources {
			resource, subresource, _ := strings.Cut(path, "/")
			for _, verb := range rule.Verbs {
				all = append(all, authorizationv1.ResourceAttributes{
					Group: group, Resource: resource, Subresource: subresource, Name: name, Verb: verb,
				})
			}
		}
	}
	return all
}
