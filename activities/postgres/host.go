package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
)

const (
	hostPort  = 8432
	labelHost = "drydock.io/repository-host"
)

// Host returns the settings of the temporary pgBackRest repository host of this name. The host's pod and the executor
// both use them.
func Host(name string) *postgres.Host {
	return &postgres.Host{Name: name, Port: hostPort, Credentials: tlsDir}
}

func (j *job) hostName() string { return j.op.Scope().Name() + "-repo" }

// startHost creates the temporary repository host: a Secret, a Service and a Deployment. The operation's anchor (the
// ConfigMap that owns its Job) owns them, so Kubernetes deletes them however the operation ends.
func (j *job) startHost(ctx context.Context) (*postgres.Host, error) {
	cluster, namespace, name := j.env.Cluster, j.Config.Namespace, j.hostName()
	anchor, err := cluster.Anchor(ctx, j.op.Scope())
	if anchor == nil {
		return nil, cmp.Or(err, api.Refused("ConfigMap %s/%s, which owns the operation's Job, was deleted; start the operation again",
			namespace, j.op.Scope().Name()))
	}
	l, err := readLayout(ctx, cluster, j.Config, j.Options.Drill)
	if err != nil {
		return nil, err
	}
	credentials, err := postgres.NewCredentials(name)
	if err != nil {
		return nil, err
	}
	meta, selector := j.op.Scope().Meta(name), map[string]string{labelHost: name}
	meta.OwnerReferences = []metav1.OwnerReference{anchor.Owner()}
	if err := create(ctx, cluster.CoreV1().Secrets(namespace), "Secret",
		&corev1.Secret{ObjectMeta: meta, Data: credentials, Immutable: new(true)}); err != nil {
		return nil, err
	}
	service := corev1.ServiceSpec{Selector: selector, Ports: []corev1.ServicePort{{Name: "pgbackrest", Port: hostPort}}}
	if err := create(ctx, cluster.CoreV1().Services(namespace), "Service", &corev1.Service{ObjectMeta: meta, Spec: service}); err != nil {
		return nil, err
	}
	deployment := appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: j.hostPod(l)}
	host := Host(name)
	host.Wait = j.op.Plan.Timeouts.Start
	return host, create(ctx, cluster.AppsV1().Deployments(namespace), "Deployment", &appsv1.Deployment{ObjectMeta: meta, Spec: deployment})
}

func (j *job) hostPod(l layout) corev1.PodTemplateSpec {
	r := j.Options.Repository
	pod := corev1.PodTemplateSpec{
		ObjectMeta: j.op.Scope().Meta(""), Spec: j.pod(l, j.Job.HostNode, CommandHost, j.hostName(), r.Stanza, r.Path),
	}
	pod.Labels[labelHost], pod.Labels["sidecar.istio.io/inject"], pod.Annotations["linkerd.io/inject"] = j.hostName(), "false", "disabled"
	// A read-only mount is not enough. Unless the volume source is read-only too, the kubelet changes the SELinux label
	// and the group of the repository's files.
	repository := claimVolume(j.Backups.Claim)
	repository.PersistentVolumeClaim.ReadOnly = true
	mount(&pod.Spec, "repository", repository, repositoryDir, true)
	j.takeBackupsLevel(&pod.Spec)
	mount(&pod.Spec, "tls", secretVolume(j.hostName()), tlsDir, true)
	pod.Spec.AutomountServiceAccountToken, pod.Spec.TerminationGracePeriodSeconds = new(false), new(int64(5))
	pod.Spec.SecurityContext = cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	pod.Spec.SecurityContext.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	return pod
}

// removeHost deletes the temporary host before the anchor is deleted, because the database may need to attach the
// repository's volume in order to start.
func (j *job) removeHost(ctx context.Context) error {
	if !j.Backups.TemporaryHost {
		return nil
	}
	cluster, namespace, name := j.env.Cluster, j.Config.Namespace, j.hostName()
	anchor, err := cluster.Anchor(ctx, j.op.Scope())
	if anchor == nil {
		return err
	}
	owner := string(anchor.Owner().UID)
	return errors.Join(
		remove(ctx, cluster.AppsV1().Deployments(namespace), name, owner),
		remove(ctx, cluster.CoreV1().Services(namespace), name, owner),
		remove(ctx, cluster.CoreV1().Secrets(namespace), name, owner),
	)
}

type objects[T metav1.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// create creates an object, or accepts the one that an earlier attempt created. It refuses an object with another
// owner.
func create[T metav1.Object](ctx context.Context, client objects[T], kind string, want T) error {
	got, err := client.Create(ctx, want, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		got, err = client.Get(ctx, want.GetName(), metav1.GetOptions{})
	}
	if err != nil {
		return fmt.Errorf("creating the repository host's %s: %w", kind, err)
	}
	if !kube.OwnedBy(got, string(want.GetOwnerReferences()[0].UID)) {
		return api.Refused("%s %s/%s was there already and does not belong to this operation, so it was left alone; "+
			"delete it, or run the restore with another --id", kind, got.GetNamespace(), got.GetName())
	}
	return nil
}

func remove[T metav1.Object](ctx context.Context, client objects[T], name, owner string) error {
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if err == nil && kube.OwnedBy(object, owner) {
		err = client.Delete(ctx, name, kube.DeleteExactly(object))
	}
	if kube.Rejected(err) {
		return nil // The object is deleted with the anchor anyway, and must not keep the database down.
	}
	return kube.IgnoreNotFound(err)
}
