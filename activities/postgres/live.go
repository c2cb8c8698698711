package postgres

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/postgres"
)

// liveClaims returns the PVCs on which a drill looks for the live database: those of the ready members or, if none is
// ready, the first member's. A member that is down may be on a node where no Job would start.
func (s site) liveClaims() (claims []string) {
	if s.live == "" {
		return nil
	}
	for _, name := range append([]string{s.claim}, s.standbys(s.claims)...) {
		if slices.ContainsFunc(s.members(s.pods), func(pod corev1.Pod) bool { return isReady(&pod) && mounts(&pod, name) }) {
			claims = append(claims, name)
		}
	}
	if claims == nil {
		claims = []string{s.claim}
	}
	return slices.DeleteFunc(claims, func(name string) bool {
		claim := s.claims.named(name)
		return claim == nil || claim.DeletionTimestamp != nil || !s.mountable(claim)
	})
}

// livePosition returns the furthest position that a drill's child operations have found.
func livePosition(ctx context.Context, l *ledger.Ledger, op *activities.Operation, s spec) (furthest postgres.Position, err error) {
	if s.Job.Task != taskDrill {
		return furthest, nil
	}
	for _, part := range appendParts(nil, op, taskLocate, s.Live...) {
		result, err := partResult[postgres.Position](ctx, l, part)
		if err != nil {
			return furthest, err
		}
		if result.Err() != nil {
			return furthest, api.Failed("the backups cannot be compared with the live database, because PVC %s could not be read: %v",
				part.Request.Claim, result.Err())
		}
		if result.Report.Compare(furthest) > 0 {
			furthest = result.Report
		}
	}
	return furthest, nil
}

// warnIfUncompared says in a drill's report if nothing has shown that the backups are up to date.
func warnIfUncompared(ctx context.Context, l *ledger.Ledger, op *activities.Operation, s spec) error {
	live, err := livePosition(ctx, l, op, s)
	if err != nil || live.SystemID != "" || s.Options.MaxDataAge > 0 || op.Report == nil {
		return err
	}
	return amend(ctx, l, op, func(report *api.PostgresRestoreReport) {
		addWarnings(report, api.Warning{Path: op.Target, Message: "the live database's WAL could not be read, so the drill does not show " +
			"that archiving still works; set the target's drill.maxDataAge, such as 1d"})
	})
}
