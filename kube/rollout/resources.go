package rollout

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/drydock-ops/drydock/api"
)

// Chosen holds the requests and limits that the user has set for the container that Drydock adds. They are stored in an
// annotation of the pod template, so that a later attach keeps them. An amount of zero removes that request or limit.
type Chosen corev1.ResourceRequirements

// With returns these choices overridden by later ones, or nil if there are no choices at all. Both c and later may be
// nil.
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

// Over returns the defaults overridden by the choices. If that would put a request above its limit, whichever of the
// two is a default is adjusted to match the chosen one.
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
			return defaults, api.BadInput("the request for %s, %s, is above its limit, %s; change --requests or --limits",
				name, &request, &limit)
		}
	}
	all.Claims = defaults.Claims
	return corev1.ResourceRequirements(*all), nil
}
