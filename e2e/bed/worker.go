//go:build e2e

package bed

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	sdklog "go.temporal.io/sdk/log"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/worker"
)

const (
	envWorkerConfig = "BED_WORKER_CONFIG"
	envHooks        = "BED_HOOKS"
	account         = "drydock-worker"
)

// runWorker runs the real worker with one extra interceptor, which lets the test pause it at any activity.
func runWorker(path string) int {
	log := zerolog.New(os.Stderr).Level(zerolog.InfoLevel).With().Timestamp().Logger()
	config, err := worker.LoadConfig(path)
	if err == nil {
		err = worker.Run(context.Background(), config, worker.Options{
			Temporal:     client.Options{HostPort: os.Getenv("TEMPORAL_ADDRESS"), Logger: sdklog.NewStructuredLogger(slog.New(zerolog.NewSlogHandler(log)))},
			Log:          log,
			Interceptors: []interceptor.WorkerInterceptor{&callBack{url: os.Getenv(envHooks)}},
		})
	}
	fmt.Fprintln(os.Stderr, err)
	return 1
}

// StartWorker starts a worker with this configuration, and with the chart's permissions for these kinds
// of target in the test's namespace. The image, the ledger and the kubeconfig need not be given.
func (b *Bed) StartWorker(config string, kinds ...string) {
	b.T.Helper()
	b.Permit(b.Namespace, kinds...)
	b.WriteFile("worker.yaml", config)
	b.AddWorker()
}

// AddWorker starts another worker with the configuration last given to StartWorker. Use it to add a worker, or to
// replace killed ones.
func (b *Bed) AddWorker() *Process {
	b.T.Helper()
	self, err := os.Executable()
	require.NoError(b.T, err)
	command := b.Command(self)
	command.Env = append(command.Env, envWorkerConfig+"="+filepath.Join(b.Dir, "worker.yaml"), envHooks+"="+b.hooks.server.URL, "KUBECONFIG="+b.WorkerKubeconfig())
	p := Launch(b.T, command)
	b.workers, b.logs = append(b.workers, p), append(b.logs, p)
	b.Eventually(func() error {
		require.False(b.T, p.Ended(), "the worker ended: %s", p.Stderr())
		if !strings.Contains(p.Stderr(), "worker started") {
			return errors.New("the worker has not started")
		}
		_, err := b.Client.Workers(b.Ctx)
		return err
	})
	return p
}

// KillWorkers kills every worker, with no chance to clean up.
func (b *Bed) KillWorkers() {
	for _, p := range b.workers {
		p.Kill()
	}
	b.workers = nil
}

// WorkerLog is what all of the test's workers have logged.
func (b *Bed) WorkerLog() (log string) {
	for _, p := range b.logs {
		log += p.Stderr()
	}
	return log
}

// Permit gives the workers the chart's permissions for these kinds of target in a namespace.
func (b *Bed) Permit(namespace string, kinds ...string) {
	b.T.Helper()
	rules, err := deploy.RulesFor(kinds...)
	require.NoError(b.T, err)
	b.PermitRules(namespace, rules)
}

// PermitRules gives the workers further permissions.
func (b *Bed) PermitRules(namespace string, rules deploy.Rules) {
	b.T.Helper()
	rbac, create := b.Kube.RbacV1(), metav1.CreateOptions{}
	meta := metav1.ObjectMeta{GenerateName: b.Namespace + "-"}
	subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Name: account, Namespace: b.Namespace}}

	role, err := rbac.Roles(namespace).Create(b.Ctx, &rbacv1.Role{ObjectMeta: meta, Rules: rules.Namespaced}, create)
	require.NoError(b.T, err)
	_, err = rbac.RoleBindings(namespace).Create(b.Ctx, &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name}}, create)
	require.NoError(b.T, err)
	wide, err := rbac.ClusterRoles().Create(b.Ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules.Cluster}, create)
	require.NoError(b.T, err)
	binding, err := rbac.ClusterRoleBindings().Create(b.Ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: wide.Name}}, create)
	require.NoError(b.T, err)
	b.T.Cleanup(func() {
		_ = rbac.ClusterRoleBindings().Delete(b.Ctx, binding.Name, metav1.DeleteOptions{})
		_ = rbac.ClusterRoles().Delete(b.Ctx, wide.Name, metav1.DeleteOptions{})
	})
}

// WorkerKubeconfig returns the path of a kubeconfig for the workers' service account. It connects through the proxy in
// Bed.API.
func (b *Bed) WorkerKubeconfig() string {
	b.T.Helper()
	accounts := b.Kube.CoreV1().ServiceAccounts(b.Namespace)
	_, err := accounts.Create(b.Ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: account}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return filepath.Join(b.Dir, "kubeconfig")
	}
	require.NoError(b.T, err)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(4 * 3600))}}
	token, err := accounts.CreateToken(b.Ctx, account, request, metav1.CreateOptions{})
	require.NoError(b.T, err)
	return b.WriteFile("kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: testbed
clusters: [{name: testbed, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: worker, user: {token: %q}}]
contexts: [{name: testbed, context: {cluster: testbed, user: worker}}]
`, b.API.Address, b.Kube.Config.CAFile, token.Status.Token))
}
