package sidecar

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	kuberegistry "github.com/drydock-ops/drydock/kube/registry"
	"github.com/drydock-ops/drydock/kube/rollout"
)

// baseline records how a registry answered before a change, so that the new pods can be compared with it.
type baseline struct {
	cluster *kube.Cluster
	port    int32
	prefix  string
	// pod is the pod that was queried, or nil if none was ready.
	pod    *corev1.Pod
	answer answer
	err    error
}

// observe queries one of the registry's ready pods, and returns its answer as the baseline.
func (d Deployment) observe(ctx context.Context, pods []corev1.Pod, port int32, prefix string) *baseline {
	b := &baseline{cluster: d.Cluster, port: port, prefix: prefix}
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return d.workload().Owns(&pod) && rollout.Ready(&pod) })
	if i >= 0 {
		b.pod = &pods[i]
		b.answer, b.err = ask(ctx, forward(d.Cluster, b.pod, port), prefix, "")
	}
	return b
}

// gated reports whether the queried pod has a gate.
func (b *baseline) gated() bool { return gateOf(&b.pod.Spec) != nil }

// usable reports whether new pods should be compared with this baseline. The answers of a broken gate are not usable,
// because the change may be what repairs it.
func (b *baseline) usable() bool {
	return b.pod != nil && b.err == nil && (b.answer.working() || !b.gated())
}

// warnings explains why the registry's answers cannot be compared, if they cannot.
func (b *baseline) warnings() []string {
	const readinessOnly = "only the new pods' readiness is checked, and not their answers, because "
	switch {
	case b.pod == nil || b.usable():
		return nil
	case b.err == nil:
		return []string{
			fmt.Sprintf(readinessOnly+"pod %s already answers /v2/ with %s through its gate", b.pod.Name, statusText(b.answer.status)),
		}
	}
	return []string{fmt.Sprintf(readinessOnly+"port %d of pod %s could not be reached: %v", b.port, b.pod.Name, b.err)}
}

// check compares a new pod's answer with the baseline.
func (b *baseline) check(ctx context.Context, pod *corev1.Pod) error {
	if !b.usable() {
		return nil
	}
	now, err := ask(ctx, forward(b.cluster, pod, b.port), b.prefix, b.answer.repository)
	if err != nil {
		return kube.Waiting("pod %s does not answer on port %d: %v", pod.Name, b.port, err)
	}
	switch difference := now.difference(b.answer); {
	case difference == "":
		return nil
	case now.status >= http.StatusInternalServerError:
		return kube.Waiting("pod %s %s", pod.Name, difference)
	default:
		return fmt.Errorf("pod %s %s", pod.Name, difference)
	}
}

// nameTheFile is the advice for a registry whose real settings differ from those that Drydock could read.
const nameTheFile = "mount its configuration from a ConfigMap or a Secret, and name that file in its container, as in args: [serve, FILE]"

// contradiction refuses to go on if the running registry disproves the settings that Drydock guessed. A file that the
// command line names is not a guess. If that file has changed since the pod started, the comparison after the restart
// will show it.
func (b *baseline) contradiction(registry *kuberegistry.Registry) error {
	_, unreachable := errors.AsType[*forwardError](b.err)
	// For an official image, a missing answer alone does not cast doubt on the assumed settings.
	doubtful := registry.Guessed || registry.Assumed && b.err == nil
	if b.pod == nil || b.gated() || unreachable || !doubtful {
		return nil
	}
	switch secure := b.answer.certificate != nil; {
	case b.err != nil:
		return api.Refused("pod %s does not answer on port %d (%v), so its real settings differ from those that Drydock could read; %s",
			b.pod.Name, b.port, b.err, nameTheFile)
	case secure && registry.TLS.Certificate == "":
		return api.Refused("pod %s answers with HTTPS, but the settings that Drydock could read have no TLS, "+
			"so the gate would drop it; %s", b.pod.Name, nameTheFile)
	case !secure && registry.TLS.Certificate != "":
		return api.Refused("pod %s answers with plain HTTP, but the settings that Drydock could read have TLS, "+
			"so the registry does not use them; %s", b.pod.Name, nameTheFile)
	}
	return nil
}

// unverifiable refuses a first attach if the settings are guessed and the registry cannot be queried, because nothing
// would then reveal a wrong guess.
func (b *baseline) unverifiable(registry *kuberegistry.Registry) error {
	if b.err == nil || b.gated() || !registry.Guessed {
		return nil
	}
	return api.Refused("Drydock had to guess which configuration file image %s reads, and cannot query pod %s to confirm the guess (%v); "+
		"get the permission to create pods/portforward, or %s", registry.Container.Image, b.pod.Name, b.err, nameTheFile)
}
