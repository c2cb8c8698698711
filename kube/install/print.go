package install

import (
	"bytes"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/kube/rollout"
)

// Manifests returns the installation as YAML that can be applied as it is. The chart's hooks are left out, because a tool
// that does not know Helm would run the one that stops the worker. The registry's patch follows in a comment, because applied
// as an object it would replace the user's own.
func (p *Plan) Manifests() ([]byte, error) {
	documents := []rollout.Document{{Content: &corev1.Namespace{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: p.request.Release.Namespace},
	}}}
	for _, object := range p.objects {
		documents = append(documents, rollout.Document{Content: object.Object})
	}
	if p.gate == nil {
		return rollout.YAML(documents...)
	}
	access, patch, err := p.gate.Parts()
	if err != nil {
		return nil, err
	}
	text, err := rollout.YAML(append(documents, access...)...)
	if err != nil {
		return nil, err
	}
	patchText, err := rollout.YAML(rollout.Document{Content: patch})
	text = append(text, "\n# This strategic merge patch adds the gate, and restarts the registry once. Extract it with: "+
		"sed -n 's/^#| //p' FILE\n"...)
	for line := range bytes.Lines(patchText) {
		text = append(append(text, "#| "...), line...)
	}
	return text, err
}
