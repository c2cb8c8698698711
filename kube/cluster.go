// Package kube holds what all operations do to Kubernetes: it runs the Job whose pod (the executor) does the work,
// finds the other pods that can write to a volume, and proves that a pod has terminated.
//
// This package is part of Drydock's implementation and is not meant for other programs.
package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/drydock-ops/drydock/api"
)

// InCluster is the Context of a connection that uses the pod's service account.
const InCluster = "in-cluster"

// ErrNoCluster means that there is neither a kubeconfig with a current context nor a service account.
var ErrNoCluster = api.BadInput("no Kubernetes cluster is configured; set KUBECONFIG")

// Cluster is a connection to one API server.
type Cluster struct {
	kubernetes.Interface
	Config *rest.Config
	// Context is the name of the kubeconfig context in use, or InCluster.
	Context string
	// Contexts names all the contexts of the kubeconfig, in order.
	Contexts []string
}

// Connect finds a cluster as kubectl does. It uses the given file, or else KUBECONFIG or ~/.kube/config, or else the
// pod's service account. It sends no request.
func Connect(kubeconfig, context string) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	}
	if err != nil {
		return nil, api.BadInput("reading the kubeconfig: %v", err)
	}
	config.QPS, config.Burst, config.UserAgent = 200, 400, "drydock"
	client, err := kubernetes.NewForConfig(config)
	if err != nil && config.AuthProvider != nil {
		return nil, api.BadInput(`the kubeconfig logs in through the provider %s, which Drydock lacks; `+
			`use an exec plugin, or for a worker "drydock setup kubeconfig"`, config.AuthProvider.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	raw, _ := loader.RawConfig() // The same files were just read without an error.
	return &Cluster{
		Interface: client, Config: config,
		Context: cmp.Or(context, raw.CurrentContext, InCluster), Contexts: slices.Sorted(maps.Keys(raw.Contexts)),
	}, nil
}

// ID returns the UID of the namespace kube-system. Unlike an address or a context's name, it is the same from everywhere,
// and no other cluster has it.
func (c *Cluster) ID(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	namespace, err := c.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the namespace kube-system, whose UID identifies a cluster: %w", err)
	}
	return string(namespace.UID), nil
}

// Answers reports whether the API server responds within a few seconds.
func (c *Cluster) Answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	err := c.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error()
	return err == nil || Rejected(err)
}

// Rejected reports whether the API server turned a request down in a way that a retry will not change.
func Rejected(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsRequestEntityTooLargeError(err)
}

// IgnoreNotFound returns nil for a NotFound error, and any other error as it is.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns the name of an operation's Kubernetes objects. It begins with a readable form of the ID, and ends with a
// hash of the whole ID that makes it unique.
func Name(id string) string {
	readable := notInName.ReplaceAllString(strings.ToLower(id), "-")
	readable = strings.Trim(readable[:min(len(readable), 30)], "-")
	sum := sha256.Sum256([]byte(id))
	return strings.TrimSuffix("drydock-"+readable, "-") + "-" + hex.EncodeToString(sum[:5])
}
