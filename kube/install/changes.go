package install

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/drydock-ops/drydock/kube/helm"
)

// Change is one thing that a plan does, such as "create" and "Namespace drydock".
type Change struct {
	Verb string `json:"verb"`
	What string `json:"what"`
}

// Changes lists all that Apply changes, in its order.
func (p *Plan) Changes() (changes []Change) {
	release := p.request.Release
	if !p.pushed {
		changes = append(changes, Change{"push", "image " + p.Image.Tag() + ", which runs only on " + strings.Join(p.architectures, " and ")})
	}
	if !p.namespaceExists {
		changes = append(changes, Change{"create", "Namespace " + release.Namespace})
	}
	for _, secret := range p.secrets {
		changes = append(changes, Change{"create", fmt.Sprintf("Secret %s/%s, a copy of the pull secret", secret.Namespace, secret.Name)})
	}
	changes = append(changes, Change{"run", "short-lived Jobs that check the image"})
	if release.Installed() {
		changes = append(changes, Change{"upgrade", release.String() + ", which undoes manual edits of its objects"})
	} else {
		changes = append(changes, Change{"install", release.String()})
	}
	changes = slices.Concat(changes, valueChanges("", release.Values, p.values), objectChanges(release.Objects, p.objects))
	if p.gate != nil {
		changes = append(changes, Change{"apply", "the gate's Role and RoleBinding " + p.gate.Namespace + "/" + p.gate.ObjectName()})
	}
	if p.restarts {
		changes = append(changes, Change{"restart", p.gate.Workload() + " once, with the gate"})
	}
	return changes
}

// valueChanges lists the values that differ. It does not show extraEnv's, which may be secret.
func valueChanges(prefix string, before, after helm.Values) (changes []Change) {
	for _, key := range slices.Sorted(maps.Keys(helm.Merge(before, after))) {
		was, had := before[key]
		now, has := after[key]
		inner, nested := now.(helm.Values)
		switch {
		case had == has && reflect.DeepEqual(was, now):
		case !has:
			changes = append(changes, Change{"unset", prefix + key})
		case nested && len(inner) > 0:
			old, _ := was.(helm.Values)
			changes = append(changes, valueChanges(prefix+key+".", old, inner)...)
		case prefix+key == "extraEnv":
			changes = append(changes, Change{"set", key})
		default:
			text, _ := json.Marshal(now) // Values come from JSON or YAML.
			changes = append(changes, Change{"set", fmt.Sprintf("%s%s: %s", prefix, key, text)})
		}
	}
	return changes
}

func objectChanges(before, after []helm.Object) (changes []Change) {
	old := map[string]helm.Object{}
	for _, object := range before {
		old[object.String()] = object
	}
	for _, object := range after {
		was, had := old[object.String()]
		delete(old, object.String())
		switch {
		case !object.Exists:
			changes = append(changes, Change{"create", object.String()})
		case !had:
			changes = append(changes, Change{"reuse", object.String()})
		case !reflect.DeepEqual(was.Object, object.Object):
			changes = append(changes, Change{"update", object.String()})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if old[name].Exists && !old[name].Kept() {
			changes = append(changes, Change{"delete", name})
		}
	}
	return changes
}
