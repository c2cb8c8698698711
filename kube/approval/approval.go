// Package approval stores people's decisions on an operation's plan in the cluster. Each is a ConfigMap that its author
// creates with their own credentials, so Kubernetes says who they are and whether they may decide. The package is part of
// Drydock's implementation and is not meant for other programs.
package approval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/deploy"
	"github.com/drydock-ops/drydock/kube"
)

// Verdict is what a person decides.
type Verdict string

// These are the possible verdicts.
const (
	Approve  Verdict = "approve"
	Reject   Verdict = "reject"
	Override Verdict = "override"
)

// Ballot is where the decisions on one proposal are written and read.
type Ballot struct {
	Cluster *kube.Cluster
	api.Proposal
}

// box is the part of a ballot that one admission policy guards, for one target.
type box struct {
	deploy.Right
	api.Quorum
}

func (b Ballot) approvalBoxes() (boxes []box) {
	for _, quorum := range b.Required() {
		boxes = append(boxes, box{deploy.Approve, quorum})
	}
	return boxes
}

func (b Ballot) overrideBoxes() []box {
	if b.Override == nil {
		return nil
	}
	return []box{{deploy.Override, api.Quorum{Target: b.Target, Needed: 1, Namespace: b.Override.Namespace}}}
}

func (b Ballot) boxes() []box { return slices.Concat(b.approvalBoxes(), b.overrideBoxes()) }

func (b Ballot) selector(in box) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: in.Label + "=" + kube.Name(b.ID)}
}

// decision has the label that brings it under the admission policy in deploy/chart/approvals.yaml.
func (b Ballot) decision(in box, user string, verdict Verdict, reason string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{GenerateName: kube.Name(b.ID) + "-", Labels: map[string]string{in.Label: kube.Name(b.ID)}},
		Immutable:  new(true),
		Data: map[string]string{
			"operation": b.ID, "digest": b.Digest(), "resource": b.Resource, "target": in.Target,
			"user": user, "verdict": string(verdict), "reason": reason,
		},
	}
}

// Cast writes a decision in the name of whoever the cluster's credentials belong to, and returns that name. An approval
// counts toward each quorum for whose target that person may approve.
func (b Ballot) Cast(ctx context.Context, verdict Verdict, reason string) (user string, err error) {
	self, err := b.Cluster.AuthenticationV1().SelfSubjectReviews().Create(ctx,
		&authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking Kubernetes who you are: %w", err)
	}
	user = self.Status.UserInfo.Username
	boxes := b.approvalBoxes()
	if verdict == Override {
		boxes = b.overrideBoxes()
	}
	var refusals []string
	for _, in := range boxes {
		_, err = b.Cluster.CoreV1().ConfigMaps(in.Namespace).Create(ctx, b.decision(in, user, verdict, reason), metav1.CreateOptions{})
		if kube.Rejected(err) {
			refusals = append(refusals, fmt.Sprintf("%v; that takes the Role %s in namespace %s", err, in.Role, in.Namespace))
		} else if err != nil {
			return user, fmt.Errorf("writing the decision to namespace %s of context %s, which must be the worker's cluster: %w",
				in.Namespace, b.Cluster.Context, err)
		}
	}
	if len(refusals) == len(boxes) {
		return user, api.Refused("%s may not %s operation %s: %s", user, verdict, b.ID, strings.Join(refusals, "; and "))
	}
	return user, nil
}

// Tally is the decisions on a proposal. Each person counts once toward each quorum.
type Tally struct {
	Approvals  []api.Decision `json:"approvals,omitempty"`
	RejectedBy *api.Decision  `json:"rejectedBy,omitempty"`
	// Counts has the number of approvals for each required quorum, and Short says that one of them is not met.
	Counts []int `json:"-"`
	Short  bool  `json:"-"`
}

// Count reads the approvals. It refuses unless the admission policy has stayed as it was when Seal returned seal, since
// otherwise anyone could have written any name.
func (b Ballot) Count(ctx context.Context, seal string) (Tally, error) {
	return b.count(ctx, b.approvalBoxes(), seal)
}

// Granted is Count for the proposal's override. It returns that with the name of whoever granted it, or nil if nobody has.
func (b Ballot) Granted(ctx context.Context, seal string) (granted *api.Override, err error) {
	tally, err := b.count(ctx, b.overrideBoxes(), seal)
	if len(tally.Approvals) > 0 {
		granted = new(*b.Override)
		granted.By, granted.At = &tally.Approvals[0].Person, tally.Approvals[0].At
	}
	return granted, err
}

func (b Ballot) count(ctx context.Context, boxes []box, seal string) (tally Tally, err error) {
	var policies, seals []string
	for _, in := range boxes {
		part, err := b.countIn(ctx, in)
		if err != nil {
			return Tally{}, err
		}
		// The seal is read after the decisions, so it vouches for them.
		current, err := readSeal(ctx, b.Cluster, in.Right, in.Namespace)
		if err != nil {
			return Tally{}, err
		}
		for _, decision := range part.Approvals {
			tally.add(Approve, decision)
		}
		tally.RejectedBy = cmp.Or(tally.RejectedBy, part.RejectedBy)
		tally.Counts, tally.Short = append(tally.Counts, len(part.Approvals)), tally.Short || len(part.Approvals) < in.Needed
		policies, seals = append(policies, in.Policy(in.Namespace)), append(seals, current)
	}
	if now := JoinSeals(seals); now != seal {
		return Tally{}, api.Refused("nothing was changed: "+
			"ValidatingAdmissionPolicy %s or its binding was edited or replaced while the operation waited, "+
			"so no decision can be trusted; start the operation again", strings.Join(slices.Compact(policies), " or "))
	}
	return tally, nil
}

func (b Ballot) countIn(ctx context.Context, in box) (tally Tally, err error) {
	list, err := b.Cluster.CoreV1().ConfigMaps(in.Namespace).List(ctx, b.selector(in))
	if err != nil {
		return tally, fmt.Errorf("reading the %s in namespace %s: %w", in.Plural, in.Namespace, err)
	}
	slices.SortStableFunc(list.Items, func(x, y corev1.ConfigMap) int { return x.CreationTimestamp.Compare(y.CreationTimestamp.Time) })
	for _, config := range list.Items {
		data := config.Data
		// The policy has checked the author's right to the resource and target that the ConfigMap names, and to no others.
		if data["digest"] != b.Digest() || data["resource"] != b.Resource || data["target"] != in.Target {
			continue
		}
		verdict := Verdict(data["verdict"])
		if data["verdict"] == in.Verb {
			verdict = Approve // In the box for overrides, a grant is what counts in favour.
		}
		tally.add(verdict, api.Decision{
			Person: api.Person{Name: data["user"], Verified: true, Source: api.FromKubernetes},
			At:     config.CreationTimestamp.UTC(), Reason: fmt.Sprintf("%.500s", data["reason"]),
		})
	}
	return tally, nil
}

func (t *Tally) add(verdict Verdict, d api.Decision) {
	switch {
	case verdict == Reject && t.RejectedBy == nil:
		t.RejectedBy = &d
	case verdict == Approve && !slices.ContainsFunc(t.Approvals, func(other api.Decision) bool { return other.Name == d.Name }):
		t.Approvals = append(t.Approvals, d)
	}
}

// Watches report new decisions.
func (b Ballot) Watches() (watches []kube.Watch) {
	for _, in := range b.boxes() {
		watches = append(watches, kube.Watching(b.Cluster.CoreV1().ConfigMaps(in.Namespace), b.selector(in)))
	}
	return watches
}

// Clear deletes the decisions.
func (b Ballot) Clear(ctx context.Context) error {
	for _, in := range b.boxes() {
		configs := b.Cluster.CoreV1().ConfigMaps(in.Namespace)
		list, err := configs.List(ctx, b.selector(in))
		if err != nil {
			return err
		}
		for i := range list.Items {
			if err := configs.Delete(ctx, list.Items[i].Name, kube.DeleteExactly(&list.Items[i])); kube.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
