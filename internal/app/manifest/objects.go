package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/app"
)

// list is what the items of a list take from it. Only a typed list, such as a PodList, gives them a type.
type list struct {
	apiVersion, kind string
	// Helm reads the mark to keep from a document, and then keeps all of that document's objects.
	keep bool
}

// objects reads an object, or a sequence of them.
func (p *parser) objects(node *yaml.Node, in list) error {
	node = resolved(node)
	switch {
	case node.Tag == "!!null", node.Kind == yaml.MappingNode && len(node.Content) == 0:
		return nil
	case node.Kind == yaml.MappingNode:
		return p.object(node, in)
	case node.Kind != yaml.SequenceNode:
		return p.located(node.Line, errors.New("this is not a Kubernetes object, which has an apiVersion, a kind and metadata"))
	}
	for _, item := range node.Content {
		if err := p.objects(item, in); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) object(node *yaml.Node, in list) error {
	top := fieldsOf(node)
	meta := fieldsOf(top["metadata"])
	ref := api.AppRef{Keep: in.keep || app.KeepMark(fieldsOf(meta["labels"]).texts(), fieldsOf(meta["annotations"]).texts()) != ""}
	err := cmp.Or(top.decode("apiVersion", &ref.APIVersion), top.decode("kind", &ref.Kind), meta.decode("namespace", &ref.Namespace), meta.decode("name", &ref.Name))
	if err != nil {
		return p.located(node.Line, err)
	}
	ref.APIVersion, ref.Kind = cmp.Or(ref.APIVersion, in.apiVersion), cmp.Or(ref.Kind, in.kind)
	if again := repeated(node, "kind"); again != nil {
		p.warn(again.Line, "kind is repeated, and only the last one is read, as by Helm and kubectl; if these are two objects, put --- between them")
	}
	itemKind, isList := strings.CutSuffix(ref.Kind, "List")
	switch {
	case isList && top["items"] == nil && (itemKind == "" || ref.Name == ""):
		return nil
	case isList && itemKind == "":
		return p.objects(top["items"], list{keep: ref.Keep})
	case isList && ref.Name == "":
		return p.objects(top["items"], list{ref.APIVersion, itemKind, ref.Keep})
	case ref.Kind == "Kustomization" && ref.Group() == "kustomize.config.k8s.io":
		return p.located(node.Line, errors.New(`this is a kustomization; pipe "kubectl kustomize" into -f -`))
	case ref.Name == "" && meta["generateName"] != nil:
		p.warn(node.Line, "this object is left out, because it has only a generateName; find it with --selector")
		return nil
	case len(p.Refs) == api.MaxAppObjects:
		return p.located(node.Line, fmt.Errorf("the manifests have more than the limit of %d objects", api.MaxAppObjects))
	}
	if err := ref.Validate(); err != nil {
		return p.located(node.Line, err)
	}
	p.Refs = append(p.Refs, ref)
	return nil
}
