package registry

import (
	"context"
	"fmt"
	"time"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
	"github.com/drydock-ops/drydock/kube/volume"
)

// These name the hidden "drydock executor" commands for holds.
const (
	ExecutorHold    = volume.ExecutorHold
	ExecutorHolds   = "registry-holds"
	ExecutorRelease = volume.ExecutorRelease
)

var (
	holdOperation = activities.Description[*Kind, api.RegistryHoldRequest, spec, api.RegistryHoldReport]{
		Help: "Keep one image until a date, whatever the rules say",
		Plan: (*Kind).planHold, DestroysNothing: true,
		Executor: runs(ExecutorHold, (*target).holdInput),
	}
	holdsOperation = activities.Description[*Kind, api.RegistryHoldsRequest, spec, api.RegistryHoldReport]{
		Help: "List the holds",
		Plan: (*Kind).planHolds, DestroysNothing: true,
		Executor: runs(ExecutorHolds, (*target).holdsInput),
	}
	releaseOperation = activities.Description[*Kind, api.RegistryReleaseRequest, spec, api.RegistryHoldReport]{
		Help: "End a hold",
		Plan: (*Kind).planRelease, Review: (*Kind).reviewRelease,
		Executor: runs(ExecutorRelease, (*target).releaseInput),
	}
)

// HoldsInput is what ExecutorHolds reads. A list has no options.
type HoldsInput struct{}

type holdPlan = activities.Plan[spec, api.RegistryHoldReport]

// planOnHolds plans as for an operation that only reads, because holds are none of the registry's own data. The operation
// then needs no gate and takes no lock, so that a collection of many hours cannot keep a hold waiting.
func (k *Kind) planOnHolds(ctx context.Context, target string, dryRun bool) (holdPlan, error) {
	return planJob(ctx, k, target, true, api.RegistryHoldReport{DryRun: dryRun, Holds: []api.Hold{}, Warnings: []api.Warning{}})
}

// writesHolds reports whether the executor must be able to write, although its operation is planned as one that reads.
func (t *target) writesHolds() bool {
	return t.program.command == ExecutorHold || t.program.command == ExecutorRelease && !t.op.DryRun()
}

func (k *Kind) planHold(ctx context.Context, r api.RegistryHoldRequest) (holdPlan, error) {
	options := registry.HoldOptions{Ref: r.Ref, Until: r.Until}
	if err := options.Validate(time.Now()); err != nil {
		return holdPlan{}, err
	}
	return k.planOnHolds(ctx, r.Target, false)
}

func (t *target) holdInput(_ context.Context, r api.RegistryHoldRequest) (registry.HoldOptions, error) {
	return registry.HoldOptions{Ref: r.Ref, Until: r.Until, Reason: r.Reason, By: t.op.Requester, Operation: t.op.ID}, nil
}

func (k *Kind) planHolds(ctx context.Context, r api.RegistryHoldsRequest) (holdPlan, error) {
	return k.planOnHolds(ctx, r.Target, false)
}

func (*target) holdsInput(context.Context, api.RegistryHoldsRequest) (HoldsInput, error) {
	return HoldsInput{}, nil
}

func (k *Kind) planRelease(ctx context.Context, r api.RegistryReleaseRequest) (holdPlan, error) {
	return k.planOnHolds(ctx, r.Target, r.DryRun)
}

func (*target) releaseInput(_ context.Context, r api.RegistryReleaseRequest) (registry.ReleaseOptions, error) {
	return registry.ReleaseOptions{Ref: r.Ref, DryRun: r.DryRun, Records: r.Records}, nil
}

// reviewRelease treats a release as destructive, because it lets the next scheduled collection remove the image.
func (*Kind) reviewRelease(_ context.Context, _ string, r api.RegistryReleaseRequest) (activities.Review, error) {
	if r.DryRun {
		return activities.Review{}, nil
	}
	dry := r
	dry.DryRun = true
	return activities.Review{DryRun: dry, Read: func(dryRun *activities.Operation) (activities.Reviewed, error) {
		report, err := activities.Succeeded[api.RegistryHoldReport](dryRun)
		if err != nil {
			return activities.Reviewed{}, err
		}
		if len(report.Holds) != 1 {
			return activities.Reviewed{}, api.Failed("nothing was changed: the dry run %s did not report its hold; start again", dryRun.ID)
		}
		return reviewedRelease(r.Target, report.Holds[0]), nil
	}}, nil
}

// reviewedRelease binds a release to the hold that approvers see, even if its tag moves or it is extended while they decide.
func reviewedRelease(target string, hold api.Hold) activities.Reviewed {
	reviewed := activities.Reviewed{
		Request: api.RegistryReleaseRequest{Target: target, Ref: hold.ID, Records: hold.Records},
		Summary: fmt.Sprintf("End the hold of %s, so that rules and deletions can remove that image.", hold.Ref()),
	}
	if hold.Tag != "" {
		reviewed.Notes = append(reviewed.Notes, fmt.Sprintf("It was held as %s:%s.", hold.Repository, hold.Tag))
	}
	if !hold.Until.IsZero() {
		reviewed.Notes = append(reviewed.Notes, fmt.Sprintf("It is held until %s: %s", hold.Until.Format(time.RFC3339), hold.Reason))
	}
	if hold.Problem != "" {
		reviewed.Notes = append(reviewed.Notes, "The hold cannot be read: "+hold.Problem)
	}
	return reviewed
}
