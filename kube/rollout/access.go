package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// Access is the Role and the RoleBinding that an attached container needs.
type Access struct {
	Cluster *kube.Cluster
	// Meta names both objects. Its labels mark them as Drydock's: an existing object that lacks those labels is
	// never overwritten or deleted.
	Meta  metav1.ObjectMeta
	Rules []rbacv1.PolicyRule
	// Account is the name of the pods' service account, or "" for the default one.
	Account string
}

func (a *Access) role() *rbacv1.Role {
	return &rbacv1.Role{
		TypeMeta: metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "Role"}, ObjectMeta: a.Meta, Rules: a.Rules,
	}
}

func (a *Access) binding() *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		TypeMeta: metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "RoleBinding"}, ObjectMeta: a.Meta,
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: a.Meta.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.Meta.Namespace, Name: cmp.Or(a.Account, "default")}},
	}
}

// Documents returns the Role and the RoleBinding, for users who apply them themselves.
func (a *Access) Documents() []Document {
	return []Document{{"Apply this Role.", a.role()}, {"Apply this RoleBinding.", a.binding()}}
}

func (a *Access) grant(ctx context.Context) error {
	if err := put(ctx, a.Cluster.RbacV1().Roles(a.Meta.Namespace), "Role", a.role()); err != nil {
		return err
	}
	return put(ctx, a.Cluster.RbacV1().RoleBindings(a.Meta.Namespace), "RoleBinding", a.binding())
}

// Revoke deletes the RoleBinding and the Role.
func (a *Access) Revoke(ctx context.Context) error {
	return errors.Join(
		Remove(ctx, a.Cluster.RbacV1().RoleBindings(a.Meta.Namespace), a.Meta),
		Remove(ctx, a.Cluster.RbacV1().Roles(a.Meta.Namespace), a.Meta),
	)
}

// put creates an object. If one with that name exists, put replaces it only if it has Drydock's labels.
func put[T metav1.Object](ctx context.Context, client client[T], kind string, object T) error {
	name := kind + " " + object.GetNamespace() + "/" + object.GetName()
	live, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = client.Create(ctx, object, metav1.CreateOptions{})
	case err == nil && !hasLabels(live, object.GetLabels()):
		return api.Refused("%s already exists, and Drydock did not create it; rename or delete it, because Drydock needs that name", name)
	case err == nil:
		_, err = client.Update(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return RefuseRejected(fmt.Errorf("writing %s: %w", name, err))
	}
	return nil
}

// Remove deletes the object that meta names, but only if it has meta's labels.
func Remove[T metav1.Object](ctx context.Context, client client[T], meta metav1.ObjectMeta) error {
	live, err := client.Get(ctx, meta.Name, metav1.GetOptions{})
	if err == nil && hasLabels(live, meta.Labels) {
		err = client.Delete(ctx, meta.Name, *metav1.NewPreconditionDeleteOptions(string(live.GetUID())))
	}
	return kube.IgnoreNotFound(err)
}

func hasLabels(object metav1.Object, want labels.Set) bool {
	return labels.SelectorFromValidatedSet(want).Matches(labels.Set(object.GetLabels()))
}
