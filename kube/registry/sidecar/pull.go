package sidecar

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/kube"
)

// pullSecrets returns the Secrets that the pod needs, beyond its own, to pull the gate's image. If none is named, they are
// those of the earlier attach.
func (a *Attachment) pullSecrets(ctx context.Context, name string, was replaced) ([]corev1.LocalObjectReference, error) {
	own, secret := a.bare.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name}
	switch {
	case name == "":
		return slices.DeleteFunc(was.PullSecrets, func(s corev1.LocalObjectReference) bool { return slices.Contains(own, s) }), nil
	case slices.Contains(own, secret):
		return nil, nil
	case len(own) > 0:
		return []corev1.LocalObjectReference{secret}, nil
	}
	// A pod gets its service account's Secrets only while it names none itself, and the registry's image may need them.
	accountName := cmp.Or(a.bare.Spec.ServiceAccountName, "default")
	account, err := a.Cluster.CoreV1().ServiceAccounts(a.Namespace).Get(ctx, accountName, metav1.GetOptions{})
	if err != nil {
		return nil, kube.Found(err, "ServiceAccount", a.Namespace+"/"+accountName)
	}
	if slices.Contains(account.ImagePullSecrets, secret) {
		return nil, nil
	}
	return append(account.ImagePullSecrets, secret), nil
}
