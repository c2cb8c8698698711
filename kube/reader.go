package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/drydock-ops/drydock/api"
)

// ReaderAccess returns the kubeconfig entries with which the account of deploy/reader.yaml reaches this cluster. They need
// no plugin and no other file. It first tries them, because some proxies in front of an API server accept no such token.
func (c *Cluster) ReaderAccess(ctx context.Context, namespace string) (*clientcmdapi.Cluster, *clientcmdapi.AuthInfo, error) {
	config := rest.AnonymousClientConfig(c.Config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, nil, err
	}
	err := Until(ctx, 10*time.Second, func(ctx context.Context) error {
		secret, err := c.CoreV1().Secrets(namespace).Get(ctx, "drydock-reader", metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return api.Refused("Secret %[1]s/drydock-reader does not exist; run: "+
				"drydock setup reader -n %[1]s | kubectl apply --context %[2]s -f -", namespace, api.ShellWord(c.Context))
		} else if err != nil {
			return err
		}
		config.BearerToken = string(secret.Data[corev1.ServiceAccountTokenKey])
		if config.BearerToken == "" {
			return Waiting("Kubernetes has put no token into Secret %s/drydock-reader", namespace)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	if err == nil {
		_, err = client.CoreV1().Pods("").List(ctx, metav1.ListOptions{Limit: 1})
	}
	if err != nil {
		return nil, nil, api.Refused("the token of service account %s/drydock-reader does not work at %s: %v", namespace, config.Host, err)
	}
	server := &clientcmdapi.Cluster{
		Server: config.Host, CertificateAuthorityData: config.CAData,
		TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
	}
	return server, &clientcmdapi.AuthInfo{Token: config.BearerToken}, nil
}
