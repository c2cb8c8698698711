package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
)

// fields is an object of any kind, or a part of one. Decoding into a struct instead would merge a repeated "metadata"
// and ignore the case of keys, and kubectl does neither.
type fields = map[string]any

// list holds what the items of a List inherit from it. Only a typed list, such as a PodList, gives them a type.
type list struct {
	apiVersion, kind string
	// keep is set if the List itself is marked to be kept, because Helm then keeps all of its items.
	keep bool
}

// objects reads one object, or an array of them.
func (p *parser) objects(value any, in list) error {
	switch value := value.(type) {
	case nil:
	case fields:
		if len(value) > 0 {
			return p.object(value, in)
		}
	case []any:
		for _, item := range value {
			if err := p.objects(item, in); err != nil {
				return err
			}
		}
	default:
		return errors.New("this is not a Kubernetes object, which must have an apiVersion, a kind and metadata")
	}
	return nil
}

func (p *parser) object(top fields, in list) error {
	meta, _ := top["metadata"].(fields)
	ref := api.AppRef{
		APIVersion: in.apiVersion, Kind: in.kind,
		Keep: in.keep || app.KeepMark(stringMap(meta["labels"]), stringMap(meta["annotations"])) != "",
	}
	err := cmp.Or(
		readString(top, "apiVersion", &ref.APIVersion), readString(top, "kind", &ref.Kind),
		readString(meta, "namespace", &ref.Namespace), readString(meta, "name", &ref.Name))
	itemKind, isList := strings.CutSuffix(ref.Kind, "List")
	switch {
	case err != nil:
		return err
	case isList && itemKind == "":
		return p.objects(top["items"], list{keep: ref.Keep})
	case isList && ref.Name == "":
		return p.objects(top["items"], list{ref.APIVersion, itemKind, ref.Keep})
	case ref.Kind == "Kustomization" && ref.Group() == "kustomize.config.k8s.io":
		return errors.New(`this is a kustomization and not a manifest; pipe the output of "kubectl kustomize" into -f -`)
	case ref.Name == "" && meta["generateName"] != nil:
		p.warn("this object is left out, because it has a generateName and no name; find it with --selector instead")
		return nil
	case len(p.Refs) == api.MaxAppObjects:
		return fmt.Errorf("the manifests have more than the limit of %d objects", api.MaxAppObjects)
	}
	if err := ref.Validate(); err != nil {
		return err
	}
	p.Refs = append(p.Refs, ref)
	if ref.GroupKind() == "StatefulSet.apps" {
		p.claims(ref, top)
	}
	return nil
}

func (p *parser) claims(set api.AppRef, top fields) {
	spec, _ := top["spec"].(fields)
	templates, _ := spec["volumeClaimTemplates"].([]any)
	for _, template := range templates {
		template, _ := template.(fields)
		if name := stringMap(template["metadata"])["name"]; name != "" {
			p.Claims = append(p.Claims, api.AppRef{
				APIVersion: "v1", Kind: app.Claim.Kind, Namespace: set.Namespace, Name: name + "-" + set.Name + "-", Keep: set.Keep,
			})
		}
	}
}

// readString refuses a value that is not a string, as Kubernetes does. YAML reads an unquoted 1.10 as the number 1.1
// and an unquoted no as false, so converting the value back would name a different object.
func readString(from fields, key string, into *string) error {
	value, isString := from[key].(string)
	if !isString && from[key] != nil {
		return fmt.Errorf("an object's %s is not a string; put the value in quotes", key)
	}
	*into = cmp.Or(value, *into)
	return nil
}

// stringMap returns labels or annotations. A value that is not a string becomes empty, but its key still counts.
func stringMap(value any) map[string]string {
	from, _ := value.(fields)
	texts := make(map[string]string, len(from))
	for key := range from {
		texts[key], _ = from[key].(string)
	}
	return texts
}
