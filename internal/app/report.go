package app

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// NewReport returns the report of an operation that has found nothing yet.
func NewReport() api.AppReport {
	return api.AppReport{Counts: map[api.AppState]int{}, Objects: []api.AppItem{}, Warnings: []api.Warning{}}
}

// Summarize counts the entries by state, and lists in the report as many as fit, preferring those that need attention.
func Summarize(report *api.AppReport, entries []Entry) {
	report.Counts, report.Objects = map[api.AppState]int{}, []api.AppItem{}
	chosen := make([]int, len(entries))
	for i, e := range entries {
		report.Counts[e.State]++
		chosen[i] = i
	}
	slices.SortStableFunc(chosen, func(a, b int) int { return cmp.Compare(dullness(&entries[a]), dullness(&entries[b])) })
	chosen = chosen[:min(len(chosen), api.MaxAppListed)]
	slices.Sort(chosen)
	for _, i := range chosen {
		report.Objects = append(report.Objects, entries[i].AppItem)
	}
	report.Omitted, report.Removed.Objects = len(entries)-len(chosen), report.Counts[api.AppDeleted]
}

func dullness(e *Entry) int {
	switch {
	case e.State == api.AppStuck:
		return 0
	case e.Outside, e.Destroys:
		return 1
	case e.State == api.AppUnknown, e.State == api.AppReplaced, e.State == api.AppKept, e.State == api.AppHeld:
		return 2
	case e.Namespace == "":
		return 3
	}
	return 4
}

// describe fills in the plan's report.
func (p *planner) describe() {
	r := &p.plan.Report
	r.Shares.Others, r.Warnings = map[string]int{}, []api.Warning{}
	instances := map[string]*api.AppShares{}
	for _, n := range p.queue {
		if n.GroupKind == CRD {
			instances[n.Name] = &api.AppShares{Others: map[string]int{}}
		}
	}
	for _, e := range p.plan.Entries {
		if e.State != api.AppPlanned {
			continue
		}
		count(&r.Shares, e)
		if shares := instances[p.Kinds[KeyOf(e.AppRef).GroupKind].CRD]; shares != nil {
			count(shares, e)
		}
		r.NeedsCascade = r.NeedsCascade || e.Outside
	}
	for _, name := range slices.Sorted(maps.Keys(instances)) {
		r.CRDs = append(r.CRDs, api.AppCRD{Name: name, Kind: p.defined[name].String(), AppShares: *instances[name]})
	}
	p.describeVolumes()
	p.addWarnings()
	if more := max(len(r.CRDs), len(r.Volumes), len(r.Warnings)); more > api.MaxAppListed {
		r.CRDs, r.Volumes, r.Warnings = first(r.CRDs), first(r.Volumes), first(r.Warnings)
		r.Warnings = append(r.Warnings, api.Warning{
			Path: p.App, Message: fmt.Sprintf("only the first %d CRDs, volumes and warnings are listed", api.MaxAppListed),
		})
	}
	Summarize(r, p.plan.Entries)
}

func first[T any](list []T) []T { return list[:min(len(list), api.MaxAppListed)] }

func count(shares *api.AppShares, e Entry) {
	switch {
	case !e.Outside:
		shares.Own++
	case e.App == "":
		shares.None++
	default:
		shares.Others[e.App]++
	}
}

func (p *planner) describeVolumes() {
	for _, o := range p.byKind[PersistentVolume] {
		if o.Volume == nil || (p.doomed[o] == nil && p.doomed[p.claimOf(o)] == nil) {
			continue
		}
		held := o.Volume.HeldBy != ""
		p.plan.Report.Volumes = append(p.plan.Report.Volumes, api.AppVolume{
			Volume: o.Name, Claim: strings.TrimPrefix(o.Volume.Claim.Namespace+"/"+o.Volume.Claim.Name, "/"),
			Capacity: o.Volume.Capacity, ReclaimPolicy: o.Volume.Reclaim, Destroyed: held || p.destroyed(o), Held: held,
		})
	}
	// The list may be cut short, so the volumes that lose their data come first.
	slices.SortStableFunc(p.plan.Report.Volumes, func(a, b api.AppVolume) int {
		return strings.Compare(strconv.FormatBool(b.Destroyed), strconv.FormatBool(a.Destroyed))
	})
}

func (p *planner) warn(path, format string, args ...any) {
	p.plan.Report.Warnings = append(p.plan.Report.Warnings, api.Warning{Path: path, Message: fmt.Sprintf(format, args...)})
}

func (p *planner) addWarnings() {
	if len(p.Wanted) == 0 {
		p.warn(p.App, "no object was found for this app")
	}
	if len(p.queue) == 0 &&
		slices.ContainsFunc(p.plan.Entries, func(e Entry) bool { return e.State == api.AppSkipped && e.Namespace == "default" }) {
		p.warn(p.App, "there is nothing to delete; objects that name no namespace were looked for in the namespace default; "+
			"to look in another, add -n NAMESPACE")
	}
	synced := map[string]int{}
	for _, n := range p.queue {
		if n.GitOps != "" && n.controller() == "" {
			synced[n.GitOps]++
		}
	}
	for _, by := range slices.Sorted(maps.Keys(synced)) {
		p.warn(by, "it manages %d of these objects and would recreate them; "+
			"suspend it first, because removing it can delete the objects that are kept too", synced[by])
	}
	p.warnOfAdoptions()
	p.warnOfUninstall()
	blind := maps.Clone(p.Down)
	for kind, why := range p.Unreadable {
		blind[kind.String()] = why
	}
	for _, what := range slices.Sorted(maps.Keys(blind)) {
		p.warn(what, "its objects cannot be seen, so it is unknown whether any of them depends on the app: %s", blind[what])
	}
	for _, e := range p.plan.Entries {
		o := p.Get(KeyOf(e.AppRef))
		if e.State == api.AppKept && o != nil && o.awaitsOperator() {
			p.warn(e.String(), "it is kept but has a finalizer, and the controller that clears it may be deleted with the app")
		}
	}
}

// warnOfAdoptions warns if named objects belong to another deployer, and tells the user the two ways to continue.
func (p *planner) warnOfAdoptions() {
	var deployers []Deployer
	adopted := map[Deployer][]*node{}
	for _, n := range p.queue {
		d, foreign := p.foreignDeployer(n.Object)
		if !foreign || !n.named {
			continue
		}
		if adopted[d] == nil {
			deployers = append(deployers, d)
		}
		adopted[d] = append(adopted[d], n)
	}
	for _, d := range deployers {
		example := adopted[d][0]
		annotate := "kubectl annotate " + strings.ToLower(example.GroupKind.String()) + " " + api.ShellWord(example.Name)
		if example.Namespace != "" {
			annotate += " -n " + example.Namespace
		}
		instead := "name the app " + api.ShellWord(p.nameOf(d))
		if p.nameOf(d) == p.App {
			instead = "pass -n " + d.Namespace
		}
		p.warn(p.title(d), "it owns %d of these objects; if it is the app that you mean, %s; "+
			"to delete only the rest, mark each of its objects like this: %s helm.sh/resource-policy=keep",
			len(adopted[d]), instead, annotate)
	}
}

// warnOfUninstall warns against finishing with "helm uninstall". Helm keeps only what its stored manifest marks, so it
// would delete most of what the plan keeps.
func (p *planner) warnOfUninstall() {
	if !slices.ContainsFunc(p.plan.Entries, func(e Entry) bool { return e.Named && e.State == api.AppKept }) {
		return
	}
	warned := map[Deployer]bool{}
	for _, o := range p.OfKind(Secret, ConfigMap) {
		if !p.ownRecord(o) || warned[o.Record.Deployer] || p.doomed[o] != nil {
			continue
		}
		warned[o.Record.Deployer] = true
		p.warn(o.Record.String(), `"helm uninstall" can delete the objects that are kept; `+
			`once the rest is gone, remove only the release's records: kubectl delete %s -n %s -l owner=helm,name=%s`,
			p.Kinds[o.GroupKind].Resource.Resource, o.Namespace, o.Record.Name)
	}
}
