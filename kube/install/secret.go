package install

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// planSecrets finds the pull secret in the registry's namespace or in the release's, and plans a copy for the other.
func (p *Plan) planSecrets(ctx context.Context) error {
	name, namespaces := p.request.Gate.PullSecret, []string{p.request.Release.Namespace}
	if name == "" {
		return nil
	}
	if d := p.request.Registry; d != nil {
		namespaces = slices.Compact([]string{d.Namespace, namespaces[0]})
	}
	if p.request.Print {
		for _, namespace := range namespaces {
			p.warn(namespace+"/"+name, "the manifests need this Secret, and do not hold it")
		}
		return nil
	}
	var found *corev1.Secret
	var lacking []string
	for _, namespace := range namespaces {
		secret, err := p.request.Release.Cluster.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			lacking = append(lacking, namespace)
		case err != nil:
			return rollout.RefuseRejected(fmt.Errorf("reading the pull secret %s/%s: %w", namespace, name, err))
		case secret.Type != corev1.SecretTypeDockerConfigJson && secret.Type != corev1.SecretTypeDockercfg:
			return api.Refused("Secret %s/%s is of type %s, so it is no pull secret; name one of type %s with --pull-secret",
				namespace, name, secret.Type, corev1.SecretTypeDockerConfigJson)
		default:
			found = secret
		}
	}
	if found == nil {
		return api.Refused("the pull secret %[1]s/%[2]s does not exist; create it with "+
			`"kubectl create secret docker-registry %[2]s -n %[1]s --docker-server HOST --docker-username USER --docker-password TOKEN%[3]s"`,
			namespaces[0], name, p.request.Release.Flags.Cluster)
	}
	for _, namespace := range lacking {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
		p.secrets = append(p.secrets, &corev1.Secret{ObjectMeta: meta, Type: found.Type, Data: found.Data})
	}
	return nil
}

// copySecret makes the planned copy in one namespace, if there is one.
func (p *Plan) copySecret(ctx context.Context, namespace string) error {
	for _, secret := range p.secrets {
		if secret.Namespace != namespace {
			continue
		}
		if _, err := p.request.Release.Cluster.CoreV1().Secrets(namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("copying the pull secret %s to namespace %s: %w", secret.Name, namespace, err)
		}
	}
	return nil
}
