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
	"github.com/drydock-ops/drydock/kube/distribution"
	"github.com/drydock-ops/drydock/kube/internal/rollout"
)

// baseline is how a registry answered before a change.
type baseline struct {
	cluster *kube.Cluster
	port    int32
	prefix  string
	// pod is the one that was asked, or nil if none was ready.
	pod    *corev1.Pod
	answer answer
	err    error
}

// observe asks one of the ready pods.
func (d Deployment) observe(ctx context.Context, pods []corev1.Pod, port int32, prefix string) *baseline {
	b := &baseline{cluster: d.Cluster, port: port, prefix: prefix}
	if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return d.workload().Owns(&pod) && rollout.Ready(&pod) }); i >= 0 {
		b.pod = &pods[i]
		b.answer, b.err = ask(ctx, forward(d.Cluster, b.pod, port), prefix, "")
	}
	return b
}

// gated reports whether it was a gate that answered.
func (b *baseline) gated() bool { return gateOf(&b.pod.Spec) != nil }

// usable is false also behind a gate that is broken, since the change may be what mends it.
func (b *baseline) usable() bool {
	return b.pod != nil && b.err == nil && (b.answer.working() || !b.gated())
}

// warning says why the registry's answers cannot be compared, or returns "".
func (b *baseline) warning() string {
	switch {
	case b.pod == nil || b.usable():
		return ""
	case b.err == nil:
		return fmt.Sprintf("only the new pods' readiness is checked, because pod %s already answers /v2/ with %s through its gate",
			b.pod.Name, statusText(b.answer.status))
	}
	return fmt.Sprintf("only the new pods' readiness is checked, and not their answers, because port %d of pod %s could not be asked: %v",
		b.port, b.pod.Name, b.err)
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

// nameTheFile is the remedy whenever a registry's settings are not where they were looked for.
const nameTheFile = "mount its configuration from a ConfigMap or a Secret, and name that file in its container, as in args: [serve, FILE]"

// contradiction refuses settings that the running registry proves wrong. A file that the command line
// names is beyond doubt: if it has changed since the pod started, the comparison after the restart tells.
func (b *baseline) contradiction(registry *distribution.Registry) error {
	_, unreachable := errors.AsType[*forwardError](b.err)
	// An official image's settings stay plausible if it merely does not answer.
	doubtful := registry.Guessed || registry.Assumed && b.err == nil
	if b.pod == nil || b.gated() || unreachable || !doubtful {
		return nil
	}
	switch secure := b.answer.certificate != nil; {
	case b.err != nil:
		return api.Refused("pod %s does not answer on port %d (%v), so its settings are not those that can be read; %s", b.pod.Name, b.port, b.err, nameTheFile)
	case secure && registry.TLS.Certificate == "":
		return api.Refused("pod %s answers with HTTPS, but the settings that can be read have no TLS, so the gate would drop it; %s", b.pod.Name, nameTheFile)
	case !secure && registry.TLS.Certificate != "":
		return api.Refused("pod %s answers with plain HTTP, but the settings that can be read have TLS, so it does not use them; %s", b.pod.Name, nameTheFile)
	}
	return nil
}

// unverifiable refuses a first restart on guessed settings if nothing would show that they were wrong.
func (b *baseline) unverifiable(registry *distribution.Registry) error {
	if b.err == nil || b.gated() || !registry.Guessed {
		return nil
	}
	return api.Refused("image %s decides where its settings come from, and pod %s cannot be asked whether they were read correctly (%v); "+
		"get the permission to create pods/portforward, or %s", registry.Container.Image, b.pod.Name, b.err, nameTheFile)
}
