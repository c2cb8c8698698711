package registry

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/registry/graph"
	"github.com/drydock-ops/drydock/internal/registry/growth"
	"github.com/drydock-ops/drydock/internal/registry/pulls"
	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/internal/registry/stores"
)

// UsageOptions configures Usage. Its fields mean the same as those of api.RegistryUsageRequest.
type UsageOptions struct {
	Repos        []string `json:"repos,omitempty"`
	KeepUntagged bool     `json:"keepUntagged,omitempty"`
	// Since, if set, adds the growth since Earlier to the report. Earlier is nil if there is no earlier run.
	Since   api.Duration        `json:"since,omitempty"`
	Earlier *growth.Measurement `json:"earlier,omitempty"`
}

// anyAge is a minimum age that spares nothing, because its cutoff lies a century ahead.
const anyAge = -100 * 365 * 24 * time.Hour

// Usage measures where a store's space is. It writes nothing, and needs no gate. The report's lists are complete.
func Usage(ctx context.Context, root string, opts UsageOptions, progress func(api.Progress)) (api.RegistryUsageReport, error) {
	o := &observer{report: progress}
	report := api.RegistryUsageReport{Repositories: []api.RepositorySpace{}}
	s := stores.At(root)
	err := measureUsage(ctx, s, opts, o, &report)
	report.Requests = s.Requests()
	report.Warnings, report.WarningsOmitted = o.listWarnings()
	if err == nil && opts.Since > 0 {
		growth.Add(&report, opts.Earlier, time.Now(), len(opts.Repos) == 0)
	}
	return report, err
}

func measureUsage(ctx context.Context, s store.Store, opts UsageOptions, o *observer, report *api.RegistryUsageReport) error {
	defer s.Close()
	if err := api.ValidateRepoPatterns(opts.Repos); err != nil {
		return err
	}
	if err := refuseDatabase(ctx, s); err != nil {
		return err
	}
	if err := s.Open(ctx); err != nil {
		return err
	}
	g, err := s.Scan(ctx, o)
	if err != nil {
		return err
	}
	selected, err := selectRepositories(g, opts.Repos)
	if err != nil {
		return err
	}
	// The collector's own marking decides what is live, so that the two agree on what garbage is.
	p := &plan{observer: o, graph: g, opts: Options{
		Request: Request{DryRun: true, MinAge: new(api.Duration(anyAge)), KeepUntagged: opts.KeepUntagged},
	}}
	p.opts.UntaggedAfter, p.opts.JudgeByPushes = new(api.Duration(anyAge)), true
	_ = p.readJournals(ctx, s) // Nothing is removed here, so its warning of a hold that cannot be read is enough.
	p.mark(ctx, s)

	totals, spaces := measureRepositories(g)
	report.Totals, report.PullsKnownSince = totals, pulls.Read(ctx, s).Since
	for _, repo := range g.Repositories {
		if selected[repo] {
			report.Repositories = append(report.Repositories, *spaces[repo])
		}
	}
	slices.SortFunc(report.Repositories, largestFirst)
	if len(opts.Repos) == 0 {
		report.Prefixes = measurePrefixes(g, spaces)
	} else {
		report.Tags = measureTags(g, selected)
	}
	if space, err := s.Space(); err != nil {
		o.Warn(s.Path(""), "the volume's free space is unknown: "+err.Error())
	} else if space.Capacity > 0 {
		report.Volume = &api.VolumeSpace{CapacityBytes: space.Capacity, FreeBytes: space.Free}
	}
	return ctx.Err()
}

// selectRepositories returns the repositories that the patterns match, or all of them if there are no patterns.
func selectRepositories(g *graph.Graph, patterns []string) (map[*graph.Repository]bool, error) {
	selected := map[*graph.Repository]bool{}
	for _, repo := range g.Repositories {
		selected[repo] = len(patterns) == 0
	}
	for _, pattern := range patterns {
		matches, found := repoMatcher(pattern), false
		for _, repo := range g.Repositories {
			if slices.ContainsFunc(repo.Names, matches) {
				selected[repo], found = true, true
			}
		}
		if !found {
			return nil, api.Refused("no repository matches %.200q; give a whole name or a pattern such as 'team/.*', "+
				"or leave --repo out to list the repositories", pattern)
		}
	}
	return selected, nil
}

// repoMatcher matches repository names as a retention rule does. The pattern must have been validated.
func repoMatcher(pattern string) func(name string) bool {
	return selector(compile([]string{pattern})).selects
}

func largestFirst(a, b api.RepositorySpace) int {
	return cmp.Or(cmp.Compare(b.Bytes(), a.Bytes()), cmp.Compare(b.OwnBytes, a.OwnBytes), cmp.Compare(a.Name, b.Name))
}

func measureRepositories(g *graph.Graph) (api.StoreSpace, map[*graph.Repository]*api.RepositorySpace) {
	totals := api.StoreSpace{Repositories: int64(len(g.Repositories))}
	spaces := make(map[*graph.Repository]*api.RepositorySpace, len(g.Repositories))
	d := newDivision()
	for _, repo := range g.Repositories {
		d.begin()
		d.addLive(repo)
	}
	for i, repo := range g.Repositories {
		space := describeRepository(repo)
		space.OwnBytes, space.SharedBytes = d.groups[i].own, d.groups[i].shared
		spaces[repo] = &space
		totals.Tags += space.Tags
		totals.UploadBytes += space.UploadBytes
	}
	totals.Bytes = totals.UploadBytes
	for _, blob := range g.Blobs {
		totals.Bytes += blob.Size()
		users, live := d.users[blob]
		switch {
		case live && users.first == users.last:
			totals.OwnBytes += blob.Size()
		case live:
			totals.SharedBytes += blob.Size()
		case blob.Garbage() && blob.HasRepo():
			totals.GarbageBytes += blob.Size()
			spaces[blob.Repo].GarbageBytes += blob.Size()
		case blob.Garbage():
			totals.GarbageBytes += blob.Size()
			totals.UnlinkedBytes += blob.Size()
		case blob.Cause.Reason == api.KeptUndo:
			totals.SetAsideBytes += blob.Size()
		default:
			totals.InDoubtBytes += blob.Size()
		}
	}
	return totals, spaces
}

// describeRepository fills in the figures that do not depend on other repositories.
func describeRepository(repo *graph.Repository) api.RepositorySpace {
	space := api.RepositorySpace{Name: repo.Name()}
	var pushed, pulled, placed, used int64
	for n := range repo.Nodes() {
		switch {
		case n.State != graph.Present:
		case n.Kind == graph.Upload:
			space.UploadBytes += n.Size()
		case n.Kind == graph.Tag:
			space.Tags++
			pushed, pulled, placed = max(pushed, n.Pushed()), max(pulled, lastPull(n)), max(placed, n.Placed())
		case n.Kind == graph.Revision:
			pushed, used = max(pushed, n.Pushed()), max(used, n.Used)
		}
	}
	// A pull by digest marks only the manifest as used. So do the push of an index that lists the manifest and a copy
	// of the store, so the mark counts only if it is later than both.
	if used > max(pushed, placed)+int64(claim.Slack) {
		pulled = max(pulled, used)
	}
	space.LastPush, space.LastPull = knownTime(pushed), knownTime(pulled)
	return space
}

// lastPull returns the time of a tag's last known pull, or 0. A use at the time of the push is the push itself.
func lastPull(tag *graph.Node) int64 {
	used := lastUse(tag)
	if used > tag.Pushed()+int64(claim.Slack) {
		return used
	}
	return 0
}

func knownTime(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds).UTC().Truncate(time.Second)
}

// measurePrefixes treats all repositories under a prefix as one, so a blob that only they share is the prefix's own.
func measurePrefixes(g *graph.Graph, spaces map[*graph.Repository]*api.RepositorySpace) []api.RepositorySpace {
	members := map[string][]*graph.Repository{}
	for _, repo := range g.Repositories {
		prefix, _, _ := strings.Cut(repo.Name(), "/")
		members[prefix] = append(members[prefix], repo)
	}
	var prefixes []api.RepositorySpace
	d := newDivision()
	for name, repos := range members {
		d.begin()
		sum := api.RepositorySpace{Name: name}
		for _, repo := range repos {
			d.addLive(repo)
			space := spaces[repo]
			sum.GarbageBytes += space.GarbageBytes
			sum.UploadBytes += space.UploadBytes
			sum.Tags += space.Tags
			sum.LastPush, sum.LastPull = laterOf(sum.LastPush, space.LastPush), laterOf(sum.LastPull, space.LastPull)
		}
		prefixes = append(prefixes, sum)
	}
	for i, group := range d.groups {
		prefixes[i].OwnBytes, prefixes[i].SharedBytes = group.own, group.shared
	}
	slices.SortFunc(prefixes, largestFirst)
	return prefixes
}

func laterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func measureTags(g *graph.Graph, selected map[*graph.Repository]bool) (tags []api.TagSpace) {
	d := newDivision()
	// Signature tags come second, and get a row only if no other tag's image has brought them in.
	for _, signatures := range []bool{false, true} {
		for _, repo := range g.Repositories {
			for _, n := range repo.Tags {
				if !selected[repo] || n.State != graph.Present || (n.Subject() != nil) != signatures || d.has(n) {
					continue
				}
				d.begin()
				d.addImage(n)
				tags = append(tags, api.TagSpace{
					Repository: repo.Name(), Tag: n.Name(), Digest: string(n.Link()),
					LastPush: knownTime(n.Pushed()), LastPull: knownTime(lastPull(n)),
				})
			}
		}
	}
	// One more group holds everything else that is live, so that no tag owns a blob that its removal would not free.
	d.begin()
	for n := range g.Nodes() {
		if n.Kind != graph.Blob && !n.Garbage() && !d.has(n) {
			d.addImage(n)
		}
	}
	for i := range tags {
		tags[i].OwnBytes, tags[i].SharedBytes = d.groups[i].own, d.groups[i].shared
	}
	slices.SortFunc(tags, func(a, b api.TagSpace) int {
		return cmp.Or(cmp.Compare(b.Bytes(), a.Bytes()), cmp.Compare(b.OwnBytes, a.OwnBytes),
			cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Tag, b.Tag))
	})
	return tags
}
