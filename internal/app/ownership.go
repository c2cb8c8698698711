package app

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A deployer is one installation by another tool, such as a Helm release. A manifest does not say which deployer it
// came from, and a live object's labels and annotations (its marks) show only which one applied it last. This file
// works out which deployers installed the app. An object that any other deployer has marked does not belong to the app.

// ownership holds the evidence about which deployers installed the app.
type ownership struct {
	*planner
	namedObjects []*Object
	// homes holds the namespaces of the objects that the request names, and the request's own namespace.
	homes map[string]bool
	// claimed holds, for each deployer, those of its objects that the request names or that have the app's label.
	claimed map[Deployer][]*Object
	// partial holds the deployers that also have other objects in homes.
	partial map[Deployer]bool
	// recorded holds the deployers that have a record, such as Helm's release Secret, in homes.
	recorded map[Deployer]bool
	// namesakes are the deployers that have the app's name.
	namesakes []Deployer
}

// ownDeployers returns the deployers that installed the app.
func (p *planner) ownDeployers() map[Deployer]bool {
	s := p.gatherOwnership()
	own := map[Deployer]bool{}
	for _, d := range s.namesakes {
		own[d] = true
	}
	for d := range s.claimed {
		own[d] = own[d] || s.installedApp(d)
	}
	if p.Release.Name != "" {
		// The request says which release is the app, whatever the names and the marks suggest.
		maps.DeleteFunc(own, func(d Deployer, _ bool) bool { return d.Tool == helm })
		own[p.Marks] = true
	}
	return own
}

func (p *planner) gatherOwnership() *ownership {
	s := &ownership{
		planner: p, homes: map[string]bool{p.Namespace: true},
		claimed: map[Deployer][]*Object{}, partial: map[Deployer]bool{}, recorded: map[Deployer]bool{},
	}
	for _, want := range p.Wanted {
		if want.Earlier == nil || want.Earlier.Named {
			s.homes[KeyOf(want.Ref).Home()] = true
		}
	}
	delete(s.homes, "")
	for _, o := range p.byUID {
		if p.named[o] {
			s.namedObjects = append(s.namedObjects, o)
		}
		near := s.homes[o.Namespace]
		if near && o.Record != nil {
			s.recorded[o.Record.Deployer] = true
		}
		for _, d := range o.Deployers {
			switch {
			case p.named[o], o.App == p.App && (near || o.Namespace == ""):
				s.claimed[d] = append(s.claimed[d], o)
			case near && !s.isByProduct(o):
				s.partial[d] = true
			}
		}
	}
	s.namesakes = s.findNamesakes()
	return s
}

// isByProduct reports whether it is normal for an object to have a deployer's marks and yet be missing from its
// manifests, as a hook is.
func (s *ownership) isByProduct(o *Object) bool {
	if o.Hook || o.Keep != "" || o.Terminating || len(o.Owners) > 0 {
		return true
	}
	// A StatefulSet's PVCs get their labels from its template.
	return o.GroupKind == Claim &&
		slices.ContainsFunc(s.byKind[statefulSet], func(set *Object) bool { return s.named[set] && set.mounts(o.Key) })
}

// findNamesakes tells apart deployers of one tool that share the app's name. It prefers the one in the request's
// namespace, then those in the namespaces of the app's objects, and takes one from elsewhere only if it is alone.
func (s *ownership) findNamesakes() (namesakes []Deployer) {
	byTool := map[Tool][]Deployer{}
	for _, d := range slices.Concat(slices.Collect(maps.Keys(s.claimed)),
		slices.Collect(maps.Keys(s.recorded)), slices.Collect(maps.Keys(s.partial))) {
		if s.nameOf(d) == s.App && !slices.Contains(byTool[d.Tool], d) {
			byTool[d.Tool] = append(byTool[d.Tool], d)
		}
	}
	if s.Release.Name != "" {
		byTool[helm] = []Deployer{s.Marks} // The request says which release is the app.
	}
	for _, all := range byTool {
		requested := slices.DeleteFunc(slices.Clone(all), func(d Deployer) bool { return s.Namespace == "" || d.Namespace != s.Namespace })
		near := slices.DeleteFunc(slices.Clone(all), func(d Deployer) bool { return d.Namespace != "" && !s.homes[d.Namespace] })
		switch {
		case len(requested) > 0:
			namesakes = append(namesakes, requested...)
		case len(near) > 0:
			namesakes = append(namesakes, near...)
		case len(all) == 1:
			namesakes = append(namesakes, all...)
		}
	}
	return namesakes
}

// installedApp decides whether a deployer installed the app, given that it has some of the app's objects but is not one
// of the namesakes.
func (s *ownership) installedApp(d Deployer) bool {
	whole := !s.partial[d]
	rivals := slices.DeleteFunc(slices.Clone(s.namesakes), func(namesake Deployer) bool { return !s.mayHaveTakenFrom(d, namesake) })
	if len(rivals) > 0 {
		// A label or a selector can deliberately group several releases into one app.
		gathered := s.Selected && whole && s.nameOf(d) != s.App
		return gathered || !slices.ContainsFunc(rivals, func(rival Deployer) bool { return !s.sameInstallation(d, rival) })
	}
	// One Kustomization often applies many apps, and a HelmRelease is judged by the Helm release that it makes.
	complete := whole || d.Tool == kustomization || d.Tool == fluxRelease
	labelled := s.Selected || !slices.ContainsFunc(s.claimed[d], func(o *Object) bool { return o.App != s.App })
	if !marksAll(d, s.namedObjects) {
		return (labelled && complete) || (whole && marksAll(d, s.withoutStrays(d.Tool)))
	}
	return (labelled || complete) && (s.Selected || !s.anotherHasLostAll(d))
}

// withoutStrays returns the named objects, except those that belong to a larger installation by the same tool.
func (s *ownership) withoutStrays(tool Tool) []*Object {
	return slices.DeleteFunc(slices.Clone(s.namedObjects), func(o *Object) bool {
		return slices.ContainsFunc(o.Deployers, func(d Deployer) bool { return d.Tool == tool && s.partial[d] })
	})
}

// mayHaveTakenFrom reports whether d could have adopted its objects from the namesake.
func (s *ownership) mayHaveTakenFrom(d, namesake Deployer) bool {
	objects := s.claimed[namesake]
	return d.Tool == namesake.Tool || len(objects) == 0 ||
		slices.ContainsFunc(objects, func(o *Object) bool { return slices.Contains(o.Deployers, d) })
}

// sameInstallation reports whether d and the deployer that has the app's name are one installation seen through two
// tools, as when Flux installs a Helm release or Argo CD has taken one over.
func (s *ownership) sameInstallation(d, namesake Deployer) bool {
	byFlux := d.Tool == fluxRelease || (d.Tool == helm && namesake.Tool == fluxRelease)
	return (byFlux || !s.partial[d]) && marksAll(d, s.claimed[namesake])
}

// anotherHasLostAll reports whether a nearby deployer of the same tool has a record but no objects. The manifests could
// then be that deployer's, and d could have adopted every one of its objects.
func (s *ownership) anotherHasLostAll(d Deployer) bool {
	for neighbour := range s.recorded {
		if neighbour.Tool == d.Tool && !s.deployed[neighbour] {
			return true
		}
	}
	return false
}

// marksAll reports whether d has marked at least one of the objects, and every one that its tool normally marks.
func marksAll(d Deployer, objects []*Object) (marked bool) {
	for _, o := range objects {
		i := slices.IndexFunc(o.Deployers, func(other Deployer) bool { return other.Tool == d.Tool })
		switch {
		case i >= 0 && o.Deployers[i] == d:
			marked = true
		case i >= 0, !o.oftenUnmarked():
			return false
		}
	}
	return marked
}

// oftenUnmarked reports whether an object can be part of an installation without the deployer's mark.
func (o *Object) oftenUnmarked() bool {
	switch o.GroupKind {
	case CRD, Namespace, Endpoints:
		return true
	case Claim, PersistentVolume:
		return len(o.Deployers) == 0
	}
	return o.Hook || (len(o.Deployers) == 0 && (o.Keep != "" || o.Controlled() || o.Record != nil))
}

// foreignDeployer returns a deployer of the object that did not install the app, if it has one.
func (p *planner) foreignDeployer(o *Object) (Deployer, bool) {
	if o.Terminating || p.furniture(o) {
		return Deployer{}, false
	}
	controller := p.byUID[o.controller()]
	for _, d := range o.Deployers {
		// An operator that is built on Helm makes a release for each custom resource, and names it after that.
		operated := controller != nil && p.Custom(controller.GroupKind) && strings.HasPrefix(d.Name, controller.Name)
		if !p.own[d] && !operated {
			return d, true
		}
	}
	return Deployer{}, false
}

// nameOf returns the name by which a deployer's users know it.
func (w *World) nameOf(d Deployer) string { return cmp.Or(w.titles[d], d.Name) }

func (w *World) title(d Deployer) string {
	d.Name = w.nameOf(d)
	return d.String()
}

// appOf returns the app name to show for another deployer's objects. If the deployer has this app's name, its namespace
// is added to tell the two apart.
func (p *planner) appOf(d Deployer) string {
	if p.nameOf(d) == p.App {
		return d.path()
	}
	return p.nameOf(d)
}
