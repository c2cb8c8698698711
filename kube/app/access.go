package app

import (
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
)

func (c *Client) may(ctx context.Context, attributes authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &attributes}}
	review, err := c.cluster.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("checking the worker's permissions with Kubernetes: %w", err)
	}
	return review.Status.Allowed, nil
}

// SeesAll reports whether the worker may list every kind in every namespace.
func (c *Client) SeesAll(ctx context.Context) (bool, error) {
	return c.may(ctx, authorizationv1.ResourceAttributes{Verb: "list", Group: "*", Resource: "*"})
}

// Denied describes each kind and namespace in which the plan deletes objects but the worker has no permission to.
func (c *Client) Denied(ctx context.Context, entries []app.Entry) (denied []string, err error) {
	asked := map[shelf]bool{}
	for _, e := range entries {
		s := shelf{app.KeyOf(e.AppRef).GroupKind, e.Namespace}
		if s.kind == app.Namespace {
			s.namespace = e.Name // The API server authorizes a request for a Namespace within that namespace.
		}
		if e.State != api.AppPlanned || e.Passive || asked[s] {
			continue
		}
		asked[s] = true
		resource := c.Kinds[s.kind].Resource.GroupResource()
		allowed, err := c.may(ctx, authorizationv1.ResourceAttributes{
			Verb: "delete", Group: resource.Group, Resource: resource.Resource, Namespace: s.namespace,
		})
		switch {
		case err != nil:
			return nil, err
		case !allowed && e.Namespace == "":
			denied = append(denied, "the worker may not delete "+resource.String())
		case !allowed:
			denied = append(denied, "the worker may not delete "+resource.String()+" in namespace "+e.Namespace)
		}
	}
	slices.Sort(denied)
	return slices.Compact(denied), nil
}
