//go:build e2e

package bed

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/internal/registry/storetest"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// RegistryOptions configure a test's registry. Every field is optional.
type RegistryOptions struct {
	// Name is the name of the Deployment, Service, ConfigMap and PVC, and the value of the label "app". The default is
	// "registry".
	Name string
	// Version is the major version of Distribution: "2" or "3". The default is "3".
	Version string
	// Ungated deploys the registry without the gate (Drydock's proxy sidecar), so that the test can attach it.
	Ungated bool
	// StatefulSet makes the workload a StatefulSet, whose PVC comes from a volumeClaimTemplate.
	StatefulSet bool
	// HostPath puts the store on a host path instead of a PVC.
	HostPath bool
	// Bucket puts the store in a bucket of SeaweedFS, and says where the registry finds its keys.
	Bucket Keys
	// StandIn replaces SeaweedFS with a bucket in memory, which can be filled with many keys at once.
	StandIn bool
	// AccessMode is that of the PVC. The default is ReadWriteOnce.
	AccessMode corev1.PersistentVolumeAccessMode
	// Config is more top-level YAML for the registry's configuration.
	Config string
	// Edit can change the Deployment before it is created. The Registry's Address is already set when it is called.
	Edit func(*Registry, *appsv1.Deployment)
}

// Registry is a real Distribution registry in the test's namespace.
type Registry struct {
	Name string
	// Address is the host:port of the registry's Service, and Dir is its storage directory on the host.
	Address, Dir string
	// Scheme, Transport and Auth are the client settings that Push and PullAll use.
	Scheme    string
	Transport *http.Transport
	Auth      authn.Authenticator

	// Bucket is nil unless the store is in one.
	Bucket *Bucket

	b *Bed
	// kind is the field of a target that names the workload.
	kind   string
	mu     sync.Mutex
	pushed map[string]v1.Hash
}

// registryDeployment is the manifest of a test's registry. Its pod meets the restricted Pod Security level, and its
// blob descriptor cache is on, as in Distribution's default configuration.
const registryDeployment = `
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: registry
          command: [/bin/registry, serve, /etc/distribution/config.yml]
          env: [{name: OTEL_TRACES_EXPORTER, value: none}]
          ports: [{name: registry, containerPort: 5000}]
          readinessProbe: {httpGet: {path: /, port: registry}, periodSeconds: 1, failureThreshold: 30}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /var/lib/registry}, {name: config, mountPath: /etc/distribution}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: NAME}}, {name: config, configMap: {name: NAME}}]`

const registryConfig = `
version: 0.1
log: {level: warn, accesslog: {disabled: true}}
http: {addr: ":5000", secret: shared-by-replicas}
storage: {filesystem: {rootdirectory: /var/lib/registry}, cache: {blobdescriptor: inmemory}, delete: {enabled: true}}
`

// Registry deploys a registry in the test's namespace, attaches the gate, and waits until it answers.
func (b *Bed) Registry(options RegistryOptions) *Registry {
	b.T.Helper()
	r := &Registry{b: b, Name: cmp.Or(options.Name, "registry"), Scheme: "http", Transport: &http.Transport{}, Auth: authn.Anonymous, pushed: map[string]v1.Hash{}}
	b.T.Cleanup(r.Transport.CloseIdleConnections)
	volume := r.provide(options)
	core, meta, create := b.Kube.CoreV1(), metav1.ObjectMeta{Name: r.Name}, metav1.CreateOptions{}
	_, err := core.ConfigMaps(b.Namespace).Create(b.Ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"config.yml": registryConfig + options.Config}}, create)
	require.NoError(b.T, err)
	service := &corev1.Service{ObjectMeta: meta}
	require.NoError(b.T, yaml.Unmarshal([]byte("{selector: {app: "+r.Name+"}, ports: [{port: 5000, targetPort: registry}]}"), &service.Spec))
	service, err = core.Services(b.Namespace).Create(b.Ctx, service, create)
	require.NoError(b.T, err)
	r.Address = service.Spec.ClusterIP + ":5000"

	var deployment appsv1.Deployment
	require.NoError(b.T, yaml.UnmarshalStrict([]byte(strings.ReplaceAll(registryDeployment, "NAME", r.Name)), &deployment))
	program := os.Getenv("REGISTRY" + cmp.Or(options.Version, "3"))
	deployment.Spec.Template.Spec.Containers[0].Image = Image(b.T, "registry", "--entrypoint", `["/bin/registry"]`, program+"=/bin/registry")
	deployment.Spec.Template.Spec.Volumes[0].VolumeSource = volume
	if options.Bucket != "" {
		r.useBucket(&deployment.Spec.Template.Spec, options)
	}
	if options.Edit != nil {
		options.Edit(r, &deployment)
	}
	// Attach the gate before the first pod starts, which saves a restart.
	replicas := *cmp.Or(deployment.Spec.Replicas, new(int32(1)))
	deployment.Spec.Replicas = new(int32(0))
	if options.StatefulSet {
		r.kind = "statefulSet"
		_, err = b.Kube.AppsV1().StatefulSets(b.Namespace).Create(b.Ctx, asStatefulSet(&deployment), create)
	} else {
		r.kind = "deployment"
		_, err = b.Kube.AppsV1().Deployments(b.Namespace).Create(b.Ctx, &deployment, create)
	}
	require.NoError(b.T, err)
	if !options.Ungated {
		b.Drydock("registry", "attach", r.String(), "--timeout", "0s").Expect(0)
	}
	r.Scale(int(replicas))
	return r
}

// String is the registry's NAMESPACE/NAME.
func (r *Registry) String() string { return r.b.Namespace + "/" + r.Name }

// Target is PlainTarget with rules that free all garbage at once, unless the settings have their own.
func (r *Registry) Target(settings ...string) string {
	given := strings.Join(settings, ",")
	if !strings.Contains(given, "keepUntagged") {
		settings = append(settings, "untaggedAfter: 0s")
	}
	if !strings.Contains(given, "undoWindow") {
		settings = append(settings, "undoWindow: 0s")
	}
	return r.PlainTarget(append(settings, "judgeByPushes: true")...)
}

// PlainTarget returns the YAML that configures this registry as a worker's target. Each setting is a YAML field, such as
// "minAge: 0s".
func (r *Registry) PlainTarget(settings ...string) string {
	own := fmt.Sprintf("namespace: %s, %s: %s, hosts: [%q]", r.b.Namespace, r.kind, r.Name, r.Address)
	return "{registry: {" + strings.Join(append([]string{own}, settings...), ", ") + "}}"
}

// Config returns a complete worker configuration in which this registry is the target "demo".
func (r *Registry) Config(settings ...string) string {
	return "targets: {demo: " + r.Target(settings...) + "}\n"
}

// Scale sets the number of pods, and waits for them.
func (r *Registry) Scale(replicas int) {
	r.b.T.Helper()
	r.b.Kubectl("scale", strings.ToLower(r.kind), r.Name, fmt.Sprintf("--replicas=%d", replicas))
	if r.b.ReadyPods("app="+r.Name, replicas); replicas > 0 {
		r.Await()
	}
}

// Await waits until the registry answers through its Service, which happens a moment after its pod is ready.
func (r *Registry) Await() {
	r.b.T.Helper()
	r.Transport.CloseIdleConnections()
	r.b.Eventually(func() error {
		response, err := (&http.Client{Transport: r.Transport, Timeout: 2 * time.Second}).Get(r.Scheme + "://" + r.Address + "/")
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("the registry answers %s", response.Status)
		}
		return nil
	})
}

// Age backdates every file in the registry's storage by two days, which is more than the default minimum age.
func (r *Registry) Age() { storetest.At(r.b.T, r.Dir).Age(48 * time.Hour) }

// Admission returns the state that the worker has published to the gates, which tells them whether to allow writes.
func (r *Registry) Admission() sidecar.Admission {
	r.b.T.Helper()
	admission, err := sidecar.Deployment{Cluster: r.b.Kube, Namespace: r.b.Namespace, Name: r.Name, StatefulSet: r.kind == "statefulSet"}.Admission(r.b.Ctx)
	require.NoError(r.b.T, err)
	return admission
}

// AdmissionOpen reports whether the gates are in their normal mode, with no online or exclusive collection running.
func (r *Registry) AdmissionOpen() bool { return r.Admission().Mode == sidecar.Open }

// heldExecutor is a wrapper script that starts the real executor once the registry's storage has no file named "hold".
// Until then it stays alive even if it is asked to stop, like a process that is stuck in a slow system call.
const heldExecutor = `#!/bin/sh
trap 'stopped=1; touch "$3/stopping"' TERM
while [ -e "$3/hold" ]; do sleep 0.1; done
[ -z "$stopped" ] || exit 143
exec /drydock "$@"
`

// HeldImage returns the "image:" line for a worker's configuration that makes its executors obey HoldExecutors.
func (r *Registry) HeldImage() string {
	r.b.T.Helper()
	script := r.b.WriteFile("held-executor", heldExecutor)
	require.NoError(r.b.T, os.Chmod(script, 0o755))
	return "image: " + Image(r.b.T, "held", script+"="+kube.Program, Program(r.b.T)+"=/drydock") + "\n"
}

// HoldExecutors makes executors that use HeldImage wait before they begin their work, until release is called.
func (r *Registry) HoldExecutors() (release func()) {
	r.b.T.Helper()
	hold := filepath.Join(r.Dir, "hold")
	require.NoError(r.b.T, os.WriteFile(hold, nil, 0o644))
	return func() { require.NoError(r.b.T, os.Remove(hold)) }
}

// AwaitStopRequest waits until a held executor has been asked to stop.
func (r *Registry) AwaitStopRequest() {
	r.b.T.Helper()
	r.b.Eventually(func() error { return os.Remove(filepath.Join(r.Dir, "stopping")) })
}
