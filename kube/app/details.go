package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/drydock-ops/drydock/internal/app"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/app/saved"
)

// reader lists the full objects of one kind, and passes each object's details to a callback.
type reader func(context.Context, dynamic.ResourceInterface, func(uid string, details *app.Details)) error

func reading[Body any](reduce func(*Body) *app.Details) reader {
	return func(ctx context.Context, client dynamic.ResourceInterface, set func(string, *app.Details)) error {
		return bodies(ctx, client, func(uid string, body *Body) { set(uid, reduce(body)) })
	}
}

var readers = map[schema.GroupKind]reader{
	app.Service: reading(serviceDetails), app.PersistentVolume: reading(volumeDetails),
	app.ValidatingWebhooks: reading(webhookDetails), app.MutatingWebhooks: reading(webhookDetails),
	app.RoleBinding: reading(bindingDetails), app.ClusterRoleBinding: reading(bindingDetails),
	app.Role: reading(roleDetails), app.ClusterRole: reading(roleDetails),
	app.ServiceAccount: reading(accountDetails),
	app.APIService: reading(func(s *apiService) *app.Details {
		return &app.Details{Calls: called(admissionv1.WebhookClientConfig{Service: s.Spec.Service})}
	}),
}

// detail adds the facts that are not in the metadata, for objects in these namespaces, for cluster-scoped ones, and for
// those that may use a cluster-scoped one.
func (c *Client) detail(ctx context.Context, w *app.World, objects []*app.Object, namespaces []string) error {
	wanted, shelves := map[string]*app.Object{}, map[shelf]reader{}
	for _, o := range objects {
		read := readers[o.GroupKind]
		if slices.Contains(app.Workloads, o.GroupKind) {
			read = reading(workloadDetails)
		}
		calls := c.conversions[o.Name]
		if o.GroupKind == app.CRD && calls != nil {
			o.Details = &app.Details{Calls: calls}
		}
		switch {
		case w.Wide && usesClusterScoped(o.GroupKind):
			wanted[o.UID], shelves[shelf{kind: o.GroupKind}] = o, read
		case read != nil && (o.Namespace == "" || slices.Contains(namespaces, o.Namespace)):
			wanted[o.UID], shelves[shelf{o.GroupKind, o.Namespace}] = o, read
		}
	}
	for s, read := range shelves {
		err := read(ctx, c.dynamic.Resource(c.Kinds[s.kind].Resource).Namespace(s.namespace), func(uid string, details *app.Details) {
			if o := wanted[uid]; o != nil {
				o.Details = details
			}
		})
		if err != nil {
			return fmt.Errorf("listing %s: %w", c.Kinds[s.kind].Resource.GroupResource(), err)
		}
	}
	// Kubernetes before 1.28 has no SelfSubjectReview. The worker then cannot recognize its own Role, so deleting a
	// Namespace that contains it needs --cascade.
	if self, err := c.cluster.AuthenticationV1().SelfSubjectReviews().Create(ctx,
		&authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}); err == nil {
		w.Self = self.Status.UserInfo.Username
	}
	return c.probe(ctx, w)
}

// addSpecFinalizers adds the finalizers that a terminating Namespace has in its spec and not in its metadata.
func (c *Client) addSpecFinalizers(ctx context.Context, objects []*app.Object) error {
	for _, o := range objects {
		if o.GroupKind != app.Namespace || !o.Terminating {
			continue
		}
		namespace, err := c.cluster.CoreV1().Namespaces().Get(ctx, o.Name, metav1.GetOptions{})
		if kube.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading namespace %s: %w", o.Name, err)
		}
		for _, name := range namespace.Spec.Finalizers {
			o.Finalizers = append(o.Finalizers, app.Finalizer{Name: string(name)})
		}
	}
	return nil
}

// probe sets Down on each webhook's Service that has no ready endpoint.
func (c *Client) probe(ctx context.Context, w *app.World) error {
	for _, hook := range w.OfKind(app.ValidatingWebhooks, app.MutatingWebhooks) {
		for _, key := range hook.Calls {
			service := w.Get(key)
			if service == nil || len(service.Selector) == 0 {
				continue
			}
			list, err := c.cluster.DiscoveryV1().EndpointSlices(key.Namespace).List(ctx,
				metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + key.Name})
			if err != nil {
				return fmt.Errorf("listing the endpoints of %s: %w", key, err)
			}
			service.Down = !slices.ContainsFunc(list.Items, func(s discoveryv1.EndpointSlice) bool {
				return slices.ContainsFunc(s.Endpoints, func(e discoveryv1.Endpoint) bool {
					return e.Conditions.Ready == nil || *e.Conditions.Ready
				})
			})
		}
	}
	return nil
}

func serviceDetails(s *corev1.Service) *app.Details { return &app.Details{Selector: s.Spec.Selector} }

func accountDetails(account *corev1.ServiceAccount) *app.Details {
	u := &usage{namespace: account.Namespace}
	for _, secret := range account.ImagePullSecrets {
		u.secret(&secret)
	}
	return &u.Details
}

func roleDetails(r *rbacv1.Role) *app.Details { return &app.Details{Rules: r.Rules} }

// webhookDetails also reads a MutatingWebhookConfiguration, whose clientConfig fields are the same.
func webhookDetails(configuration *admissionv1.ValidatingWebhookConfiguration) *app.Details {
	d := &app.Details{}
	for _, webhook := range configuration.Webhooks {
		d.Calls = append(d.Calls, called(webhook.ClientConfig)...)
	}
	return d
}

func bindingDetails(b *rbacv1.RoleBinding) *app.Details {
	d := &app.Details{Role: app.Key{GroupKind: app.ClusterRole, Name: b.RoleRef.Name}}
	if b.RoleRef.Kind == app.Role.Kind {
		d.Role.GroupKind, d.Role.Namespace = app.Role, b.Namespace
	}
	for _, s := range b.Subjects {
		if s.Kind == rbacv1.ServiceAccountKind {
			s.Name = "system:serviceaccount:" + cmp.Or(s.Namespace, b.Namespace) + ":" + s.Name
		}
		d.Subjects = append(d.Subjects, s.Name)
	}
	return d
}

func volumeDetails(pv *corev1.PersistentVolume) *app.Details {
	v := &app.Volume{
		Capacity: pv.Spec.Capacity.Storage().String(), Reclaim: string(pv.Spec.PersistentVolumeReclaimPolicy),
		ProvisionedBy: pv.Annotations["pv.kubernetes.io/provisioned-by"], HeldBy: saved.Holder(pv),
	}
	v.Released = pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed
	v.Driver = v.ProvisionedBy
	if pv.Spec.CSI != nil {
		v.Driver = pv.Spec.CSI.Driver
	}
	if claim := pv.Spec.ClaimRef; claim != nil {
		v.Claim, v.ClaimUID = app.Key{GroupKind: app.Claim, Namespace: claim.Namespace, Name: claim.Name}, string(claim.UID)
	}
	return &app.Details{Volume: v}
}
