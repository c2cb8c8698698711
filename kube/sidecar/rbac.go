package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

// role lets a gate read its admission and acknowledge it, and nothing else.
func (a *Attachment) role() *rbacv1.Role {
	own := []string{a.ObjectName()}
	return &rbacv1.Role{
		TypeMeta: metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "Role"}, ObjectMeta: a.meta(),
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: own, Verbs: []string{"list", "watch"}},
			{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: own, Verbs: []string{"patch"}},
		},
	}
}

func (a *Attachment) binding() *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		TypeMeta: metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "RoleBinding"}, ObjectMeta: a.meta(),
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: a.ObjectName()},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.Namespace, Name: cmp.Or(a.bare.Spec.ServiceAccountName, "default")}},
	}
}

func (a *Attachment) grant(ctx context.Context) error {
	if err := put(ctx, a.Cluster.RbacV1().Roles(a.Namespace), "Role", a.role()); err != nil {
		return err
	}
	return put(ctx, a.Cluster.RbacV1().RoleBindings(a.Namespace), "RoleBinding", a.binding())
}

func (d Deployment) revoke(ctx context.Context) error {
	return errors.Join(
		remove(ctx, d.Cluster.RbacV1().RoleBindings(d.Namespace), d.ObjectName()),
		remove(ctx, d.Cluster.RbacV1().Roles(d.Namespace), d.ObjectName()),
	)
}

type objects[T metav1.Object] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
}

// put creates an object, or replaces the one of its name if it is a gate's.
func put[T metav1.Object](ctx context.Context, client objects[T], kind string, object T) error {
	name := kind + " " + object.GetNamespace() + "/" + object.GetName()
	live, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = client.Create(ctx, object, metav1.CreateOptions{})
	case err == nil && live.GetLabels()[labelComponent] != component:
		return api.Refused("%s exists and is not the gate's; rename it", name)
	case err == nil:
		_, err = client.Update(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return refuseRejected(fmt.Errorf("writing %s: %w", name, err))
	}
	return nil
}

type deleter[T metav1.Object] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

// remove deletes the object of this name if it is a gate's.
func remove[T metav1.Object](ctx context.Context, client deleter[T], name string) error {
	live, err := client.Get(ctx, name, metav1.GetOptions{})
	if err == nil && live.GetLabels()[labelComponent] == component {
		err = client.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(live.GetUID())))
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
