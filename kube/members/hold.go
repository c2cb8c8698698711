package members

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/drydock-ops/drydock/kube"
)

// Where a member's container has the hook's program, and what that needs to reach the API server.
const (
	programDir = "/.drydock/bin"
	accessDir  = "/.drydock/access"
)

// Install copies this program to where the hook runs it. The database's image does not have it.
func Install() error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(filepath.Join(programDir, "drydock"), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(0o755), to.Close())
}

// HoldSelf is the preStop hook: Hold, for the pod that it runs in.
func HoldSelf(ctx context.Context) error {
	namespace, errNamespace := os.ReadFile(filepath.Join(accessDir, "namespace"))
	name, errName := os.ReadFile(filepath.Join(accessDir, "name"))
	client, err := kubernetes.NewForConfig(&rest.Config{
		Host:            "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")),
		BearerTokenFile: filepath.Join(accessDir, "token"), TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(accessDir, "ca.crt")},
		UserAgent: "drydock-hook",
	})
	if err := errors.Join(errNamespace, errName, err); err != nil {
		return fmt.Errorf(`this is the hook that "drydock member attach" sets, and it works only there: %w`, err)
	}
	return Hold(ctx, &kube.Cluster{Interface: client}, string(namespace), string(name), 30*time.Second)
}

// Hold returns once a pod is not both deleted and guarded. So it holds neither a container that failed
// a probe, nor a pod of which Drydock has let go. Once it has seen a reason to hold, an API server that is
// away changes nothing; before that, or when it is turned away, it gives up after the patience.
func Hold(ctx context.Context, c *kube.Cluster, namespace, name string, patience time.Duration) error {
	pods := c.CoreV1().Pods(namespace)
	held, answered := false, time.Now()
	return kube.Until(ctx, 0, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		pod, err := pods.Get(ctx, name, metav1.GetOptions{})
		denied := apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
		switch {
		case apierrors.IsNotFound(err), err == nil && (pod.DeletionTimestamp == nil || !Guarded(pod)):
			return nil
		case err == nil || (held && !denied):
			held, answered = true, time.Now()
		case time.Since(answered) >= patience:
			return fmt.Errorf("letting the member stop, because its pod cannot be read: %w", err)
		}
		return kube.Waiting("pod %s is guarded", name)
	}, kube.Watching(pods, kube.Named(name)))
}
