package rollout

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/drydock-ops/drydock/api"
)

// Chosen is the requests and limits that the user has set for the container that Drydock adds. They are
// stored in the pod template, so that they outlast a later attach. An amount of zero means none.
type Chosen corev1.ResourceRequirements

// With returns the choices with later ones on top, or nil if there are none. Either may be nil.
func (c *Chosen) With(later *corev1.ResourceRequirements) *Chosen {
	all := &Chosen{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, layer := range []*Chosen{c, (*Chosen)(later)} {
		if layer != nil {
			maps.Copy(all.Requests, layer.Requests)
			maps.Copy(all.Limits, layer.Limits)
		}
	}
	if len(all.Requests)+len(all.Limits) == 0 {
		return nil
	}
	return all
}

// Limit returns the chosen limit of a resource, if there is one.
func (c *Chosen) Limit(name corev1.ResourceName) (limit resource.Quantity, chosen bool) {
	if c != nil {
		limit = c.Limits[name]
	}
	return limit, !limit.IsZero()
}

// Over returns the defaults with the choices on top. A default gives way where it would put a request above its limit.
func (c *Chosen) Over(defaults corev1.ResourceRequirements) (corev1.ResourceRequirements, error) {
	if c == nil {
		return defaults, nil
	}
	all := (*Chosen)(&defaults).With((*corev1.ResourceRequirements)(c))
	for _, list := range []corev1.ResourceList{all.Requests, all.Limits} {
		for name, amount := range list {
			if amount.IsZero() {
				delete(list, name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all.Limits)) {
		request, limit := all.Requests[name], all.Limits[name]
		_, requestChosen := c.Requests[name]
		_, limitChosen := c.Limits[name]
		switch {
		case request.Cmp(limit) <= 0:
		case !limitChosen:
			all.Limits[name] = request
		case !requestChosen:
			all.Requests[name] = limit
		default:
			return defaults, api.BadInput("the request for %s, %s, is above its limit, %s; change --requests or --limits", name, &request, &limit)
		}
	}
	all.Claims = defaults.Claims
	return corev1.ResourceRequirements(*all), nil
}

// resourcesPatch is a container's resources in a strategic merge patch, where a null removes an amount.
type resourcesPatch struct {
	Limits   map[corev1.ResourceName]*string `json:"limits,omitempty"`
	Requests map[corev1.ResourceName]*string `json:"requests,omitempty"`
	Claims   []corev1.ResourceClaim          `json:"claims,omitempty"`
}

// patchResources returns the patch that turns a container's present resources into the wanted ones.
func patchResources(present, wanted corev1.ResourceRequirements) resourcesPatch {
	list := func(present, wanted corev1.ResourceList) map[corev1.ResourceName]*string {
		patch := map[corev1.ResourceName]*string{}
		for name := range present {
			patch[name] = nil
		}
		for name, amount := range wanted {
			patch[name] = new(amount.String())
		}
		return patch
	}
	return resourcesPatch{Limits: list(present.Limits, wanted.Limits), Requests: list(present.Requests, wanted.Requests), Claims: wanted.Claims}
}

// ContainerPatch is a container in a strategic merge patch.
type ContainerPatch struct {
	corev1.Container
	Resources resourcesPatch `json:"resources"`
}

// PatchInitContainer returns the patch that adds an init container to a spec, or updates the one of its name.
func PatchInitContainer(spec *corev1.PodSpec, wanted corev1.Container) ContainerPatch {
	var present corev1.ResourceRequirements
	for _, c := range spec.InitContainers {
		if c.Name == wanted.Name {
			present = c.Resources
		}
	}
	return ContainerPatch{Container: wanted, Resources: patchResources(present, wanted.Resources)}
}
