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
	"github.com/drydock-ops/drydock/kube"
)

// label marks a ConfigMap as a decision, which brings it under the admission policy in deploy/chart/approvals.yaml.
const label = "drydock.io/decision-on"

// Verdict is what a person decides.
type Verdict string

// These are the possible verdicts.
const (
	Approve Verdict = "approve"
	Reject  Verdict = "reject"
)

// Ballot is where the decisions on one proposal are written and read.
type Ballot struct {
	Cluster *kube.Cluster
	api.Proposal
}

func (b Ballot) selector() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: label + "=" + kube.Name(b.ID)}
}

func (b Ballot) decision(target, user string, verdict Verdict, reason string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{GenerateName: kube.Name(b.ID) + "-", Labels: map[string]string{label: kube.Name(b.ID)}},
		Immutable:  new(true),
		Data: map[string]string{
			"operation": b.ID, "digest": b.Digest(), "resource": b.Resource, "target": target,
			"user": user, "verdict": string(verdict), "reason": reason,
		},
	}
}

// Cast writes a decision in the name of whoever the cluster's credentials belong to, and returns that name. The decision
// counts toward each quorum for whose target that person may approve.
func (b Ballot) Cast(ctx context.Context, verdict Verdict, reason string) (user string, err error) {
	self, err := b.Cluster.AuthenticationV1().SelfSubjectReviews().Create(ctx,
		&authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking Kubernetes who you are: %w", err)
	}
	user = self.Status.UserInfo.Username
	var refusals []string
	for _, quorum := range b.Required() {
		decision := b.decision(quorum.Target, user, verdict, reason)
		_, err = b.Cluster.CoreV1().ConfigMaps(quorum.Namespace).Create(ctx, decision, metav1.CreateOptions{})
		if kube.Rejected(err) {
			refusals = append(refusals, fmt.Sprintf("%v; approvers need the Role drydock-approver in namespace %s", err, quorum.Namespace))
		} else if err != nil {
			return user, fmt.Errorf("writing the decision to namespace %s of context %s, which must be the worker's cluster: %w",
				quorum.Namespace, b.Cluster.Context, err)
		}
	}
	if len(refusals) == len(b.Required()) {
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

// Count reads the decisions. It refuses unless the admission policy has stayed as it was when Seal returned seal, since
// otherwise anyone could have written any name.
func (b Ballot) Count(ctx context.Context, seal string) (tally Tally, err error) {
	var policies, seals []string
	for _, quorum := range b.Required() {
		part, err := b.countFor(ctx, quorum)
		if err != nil {
			return Tally{}, err
		}
		// The seal is read after the decisions, so it vouches for them.
		current, err := readSeal(ctx, b.Cluster, quorum.Namespace)
		if err != nil {
			return Tally{}, err
		}
		for _, decision := range part.Approvals {
			tally.add(Approve, decision)
		}
		tally.RejectedBy = cmp.Or(tally.RejectedBy, part.RejectedBy)
		tally.Counts, tally.Short = append(tally.Counts, len(part.Approvals)), tally.Short || len(part.Approvals) < quorum.Needed
		policies, seals = append(policies, policyName(quorum.Namespace)), append(seals, current)
	}
	if now := JoinSeals(seals); now != seal {
		return Tally{}, api.Refused("nothing was changed: "+
			"ValidatingAdmissionPolicy %s or its binding was edited or replaced while the operation waited, "+
			"so no approval can be trusted; start the operation again", strings.Join(slices.Compact(policies), " or "))
	}
	return tally, nil
}

func (b Ballot) countFor(ctx context.Context, quorum api.Quorum) (tally Tally, err error) {
	list, err := b.Cluster.CoreV1().ConfigMaps(quorum.Namespace).List(ctx, b.selector())
	if err != nil {
		return tally, fmt.Errorf("reading the approvals in namespace %s: %w", quorum.Namespace, err)
	}
	slices.SortStableFunc(list.Items, func(x, y corev1.ConfigMap) int { return x.CreationTimestamp.Compare(y.CreationTimestamp.Time) })
	for _, config := range list.Items {
		data := config.Data
		// The policy has checked the author's right to the resource and target that the ConfigMap names, and to no others.
		if data["digest"] != b.Digest() || data["resource"] != b.Resource || data["target"] != quorum.Target {
			continue
		}
		tally.add(Verdict(data["verdict"]), api.Decision{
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
	for _, quorum := range b.Required() {
		watches = append(watches, kube.Watching(b.Cluster.CoreV1().ConfigMaps(quorum.Namespace), b.selector()))
	}
	return watches
}

// Clear deletes the decisions.
func (b Ballot) Clear(ctx context.Context) error {
	for _, quorum := range b.Required() {
		configs := b.Cluster.CoreV1().ConfigMaps(quorum.Namespace)
		list, err := configs.List(ctx, b.selector())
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
