package registry

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/claim"
	"github.com/drydock-ops/drydock/internal/policy"
	"github.com/drydock-ops/drydock/internal/registry/graph"
)

// refusal returns why the deletion must not begin, or nil. It comes after pointOut, whose notices it judges. What no flag
// overrides comes first.
func (r *round) refusal() error {
	var planned api.Removed
	for _, n := range where(r.garbage, (*graph.Node).Garbage) {
		tally(n, &planned)
	}
	amount, watched := policy.Amount{Tags: planned.Tags, Manifests: planned.Manifests, Bytes: planned.Bytes}, r.d.Settings.Watched
	r.d.result.PassedLimits = policy.LiftsOf(r.refuseYoung(watched.MinAge), watched.Check(amount))
	tooMuch := r.opts.Caps.Check(amount)
	return cmp.Or(r.refuseMovedTag(), r.refuseHeld(), r.refuseYoung(r.d.LeastAge), tooMuch, r.refuseShared(), r.refuseKept(), r.refuseInUse())
}

func (r *round) refuseHeld() error {
	const held = `nothing was changed: %s stays because %s; "drydock registry release" ends a hold`
	for _, n := range r.named {
		if isTagOrManifest(n) && r.parts[n] && n.Cause != nil && n.Cause.Reason == api.KeptHold {
			return api.Refused(held, describe(n), n.Cause.Detail)
		}
	}
	// A client may have removed the links of a held image, which only its record then knows.
	for _, j := range r.aside.holds {
		for name, e := range entriesOf(r.d.store, j) {
			if e.kind == graph.Revision && (r.d.naming.takesWhole(name) || r.d.Request.Now && r.d.isImage(e.digest)) {
				return api.Refused(held, j.Hold.Repository+"@"+string(j.Hold.Digest), heldBy(j))
			}
		}
	}
	return nil
}

// refuseYoung enforces limits.minAge. Young layers are no reason to refuse, unless they are to be erased.
func (r *round) refuseYoung(least api.Duration) error {
	cutoff := claim.Cutoff(r.graph.Started, least.Std()).UnixNano()
	erasesTooSoon := r.d.Request.Now && least > api.ErasureMargin
	for _, n := range r.garbage {
		protected := least > 0 && isTagOrManifest(n) || erasesTooSoon && n.State == graph.Present
		if protected && n.Garbage() && n.UsedSince(cutoff) {
			return policy.Exceeds("minAge", "wait, or lower that limit in the worker's configuration",
				"%s was pushed or pulled %s, and the target's limits.minAge protects it for %s", describe(n), r.ago(n), least)
		}
	}
	return nil
}

func (r *round) refuseShared() error {
	sharers := r.d.noticed(api.NoticeShared)
	if !r.d.Request.Now || len(sharers) == 0 {
		return nil
	}
	return api.Refused("nothing was changed: --now cannot erase an image that %s still has; name that too, or leave out --now",
		firstOf(sharers, func(n api.DeleteNotice) string { return n.Ref }))
}

// refuseKept refuses a request of which a named part could not be carried out. Under a confirmed plan, the rest goes on.
func (r *round) refuseKept() error {
	for _, n := range r.named {
		switch {
		case r.d.Request.Now && n.Cause == causePushedAgain:
			return api.Refused("nothing was changed: %s; to erase it all the same, repeat the command", whyItStays(n))
		case r.confirmed || !isTagOrManifest(n) || n.Cause == nil:
		case n.Cause == causeUnnamed:
			return api.Refused("nothing was changed: %s stays because %s needs it; to remove both, name that too",
				describe(n), describe(keeperOf(n)))
		default:
			return api.Refused("nothing was changed: %s", whyItStays(n))
		}
	}
	return nil
}

func (r *round) refuseInUse() error {
	users := r.d.noticed(api.NoticeInUse)
	switch unknown := r.opts.InUse.Unknown; {
	case r.d.Request.InUse:
	case len(users) > 0:
		return api.Refused("nothing was changed: %s; to delete the image all the same, add --in-use",
			firstOf(users, func(n api.DeleteNotice) string { return n.Message[:len(n.Message)-len(".")] }))
	case unknown != "":
		return api.Refused("nothing was changed: the images in use are not known (%s); to delete all the same, add --in-use", clip(unknown))
	}
	return nil
}

// firstOf describes the first item of a list that is not empty, and counts the others.
func firstOf[T any](list []T, describe func(T) string) string {
	if len(list) == 1 {
		return describe(list[0])
	}
	return fmt.Sprintf("%s (and %d more)", describe(list[0]), len(list)-1)
}

// whyItStays is a sentence without its full stop.
func whyItStays(n *graph.Node) string {
	if keeper := keeperOf(n); keeper != n && n.Cause != causeClaimed {
		return fmt.Sprintf("%s stays for the sake of %s, which stays because %s", describe(n), describe(keeper), n.Cause.Detail)
	}
	if n.Cause == causeClaimed {
		return describe(n) + " stays because clients keep using it"
	}
	return fmt.Sprintf("%s stays because %s", describe(n), n.Cause.Detail)
}

func (r *round) ago(n *graph.Node) string {
	age := max(r.graph.Started.Sub(time.Unix(0, max(n.Used, n.Claimed()))), time.Second)
	if age > time.Minute {
		age = age.Truncate(time.Minute)
	}
	return api.Duration(age.Truncate(time.Second)).String() + " ago"
}

// pointOut gives the notices of the plan.
func (r *round) pointOut() {
	r.pointOutUsers()
	r.pointOutSharers()
	recently := claim.Cutoff(r.graph.Started, r.d.Settings.minAge()).UnixNano()
	for _, repo := range r.graph.Repositories {
		images := where(repo.Tags, func(n *graph.Node) bool { return isTag(n) && n.Subject() == nil })
		if doomed := where(images, (*graph.Node).Garbage); len(doomed) > 0 {
			r.pointOutKeepTags(repo, doomed)
			newest := slices.MaxFunc(images, func(a, b *graph.Node) int { return cmp.Compare(a.Pushed(), b.Pushed()) })
			if newest.Garbage() {
				r.d.notice(api.NoticeNewest, describe(newest), "%s is the newest push to its repository.", describe(newest))
			}
		}
	}
	for _, n := range r.named {
		// The manifests of a whole repository would only repeat what is said of their tags.
		if n.Garbage() && (isTag(n) || isManifest(n) && !r.wholly[n.Repo]) && n.UsedSince(recently) {
			r.d.notice(api.NoticeRecent, describe(n), "%s was pushed or pulled %s, within the minimum age.", describe(n), r.ago(n))
		}
	}
}

func (r *round) pointOutKeepTags(repo *graph.Repository, tags []*graph.Node) {
	for _, rule := range r.rules.covering(repo) {
		for _, pattern := range rule.keepTags {
			for _, tag := range where(tags, func(n *graph.Node) bool { return pattern.MatchString(n.Name()) }) {
				r.d.notice(api.NoticeKeepTags, describe(tag), "%s matches %s in the keepTags of %s.", describe(tag), pattern, rule.path)
			}
		}
	}
}

func (r *round) pointOutUsers() {
	type use struct{ workload, image string }
	seen := map[use]bool{}
	note := func(image Image, digest string) {
		if u := (use{image.UsedBy, digest}); !seen[u] {
			seen[u] = true
			r.d.notice(api.NoticeInUse, image.Ref, "%s.", image.use())
		}
	}
	r.eachInUse(func(n *graph.Node, image Image) {
		if r.parts[n] || isTag(n) && r.parts[n.Manifest()] {
			note(image, string(n.Target()))
		}
	})
	for _, image := range r.opts.InUse.Images {
		used, _ := parseRef(image.Ref) // A malformed reference has no digest.
		if r.d.Request.Now && r.d.manifests[used.digest] {
			note(image, string(used.digest)) // Pods may still run an image that is only set aside.
		}
	}
}

// pointOutSharers names the other tags of the images and of their platforms, and whatever else keeps a named image.
func (r *round) pointOutSharers() {
	var sharing []*graph.Node
	seen := map[*graph.Node]bool{}
	for n := range r.graph.Nodes() {
		if n.Garbage() || !isTagOrManifest(n) || !r.d.isImage(n.Target()) {
			continue
		}
		sharing = append(sharing, n)
		if isManifest(n) && !r.parts[n] {
			for _, child := range n.Needs() {
				seen[child] = true // Naming its index is enough.
			}
		}
	}
	for _, n := range sharing {
		sharer := n
		if isManifest(n) {
			sharer = keeperOf(n)
		}
		if !seen[sharer] && !r.parts[sharer] {
			seen[sharer] = true
			r.d.notice(api.NoticeShared, describe(sharer), "%s also has the image %s, and stays.", describe(sharer), n.Target())
		}
	}
	told := map[string]bool{}
	for _, d := range r.erasure.indexed {
		if sharer := r.neededBy[d]; !told[sharer] {
			told[sharer] = true
			r.d.notice(api.NoticeShared, sharer, "%s also has the image %s, and stays.", sharer, d)
		}
	}
}
