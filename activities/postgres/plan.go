package postgres

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/postgres/patroni"
	"github.com/drydock-ops/drydock/kube/stop"
	"github.com/drydock-ops/drydock/kube/volume"
)

// site is a target's StatefulSet, together with the PVCs and pods of its namespace, as they were just read from the
// cluster.
type site struct {
	layout
	cluster *kube.Cluster
	config  Config
	claims  claimList
	pods    []corev1.Pod
}

func (k *Kind) survey(ctx context.Context, config Config, drill bool) (s site, err error) {
	s = site{cluster: k.Env.Cluster, config: config}
	if k.Env.Image == "" {
		return s, api.Refused("the worker has no image for its executors; set image in its configuration")
	}
	pods, err := s.cluster.CoreV1().Pods(config.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return s, fmt.Errorf("listing the pods of namespace %s: %w", config.Namespace, err)
	}
	s.pods = pods.Items
	if s.layout, err = readLayout(ctx, s.cluster, config, drill); err != nil {
		return s, cmp.Or(withoutStatefulSet(s.pods, config), err)
	}
	s.claims, err = listClaims(ctx, s.cluster, config.Namespace)
	return s, err
}

func (s site) snapshot() activities.Snapshot {
	subject := corev1.ObjectReference{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: s.set.Namespace, Name: s.set.Name, UID: s.set.UID}
	if s.config.StatefulSet == "" {
		subject = corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: s.config.Namespace, Name: s.config.Namespace}
	}
	return activities.Snapshot{Namespace: s.config.Namespace, Timeouts: s.config.Timeouts, Subject: subject}
}

func (k *Kind) newSpec(s site) spec {
	return spec{
		Config: s.config, Image: k.Env.Image, Standbys: s.standbys(s.claims),
		Options: postgres.Options{Place: postgres.Place{Claim: s.claim, Directory: s.directory}},
	}
}

func (k *Kind) planRestore(
	ctx context.Context, r api.PostgresRestoreRequest,
) (plan activities.Plan[spec, api.PostgresRestoreReport], err error) {
	source, config, err := k.pair(r)
	if err != nil {
		return plan, err
	}
	keep, err := keepOld(ctx, r, config, k.Env.Rules.Of(KindName, r.TargetName()).Limits.UndoWindow)
	if err != nil {
		return plan, err
	}
	r.KeepOld = &keep
	site, err := k.survey(ctx, config, r.Drill)
	if err != nil {
		return plan, err
	}
	s, err := k.readingSpec(ctx, site, r, source)
	if err != nil {
		return plan, err
	}

	plan.Snapshot = site.snapshot()
	plan.ReadOnly = r.DryRun || r.Drill
	if r.Drill {
		s.Job, s.Standbys = site.place(jobSpec{Task: taskDrill}, s.Backups), nil
		s.Live, s.LiveDirectory = site.liveClaims(), site.live
	} else if err := site.planReplacement(ctx, &s); err != nil {
		return plan, err
	}
	if !r.Drill {
		plan.Applied = r
	}
	if r.DryRun && !r.Drill {
		if err := site.rehearse(ctx, r.TargetName(), s.Job.Set); err != nil {
			return plan, err
		}
	}
	if !plan.ReadOnly {
		plan.Locks = append(s.Job.Set.Locks(), activities.TargetLock(r.TargetName()))
	}
	plan.Spec, plan.Report = s, s.Options.NewReport()
	plan.Report.DryRun = r.DryRun
	return plan, nil
}

// readingSpec returns the spec of an operation whose Job reads the backups of source.
func (k *Kind) readingSpec(ctx context.Context, site site, r api.PostgresRestoreRequest, source Config) (s spec, err error) {
	if err := site.checkRepository(ctx, source); err != nil {
		return s, err
	}
	state, err := stateOf(ctx, k.Env.Ledger, r.Target)
	if err != nil {
		return s, err
	}
	s = k.newSpec(site)
	s.Backups, s.DryRun, s.Options = source.Repository, r.DryRun, options(r, source, site.config, s.Options.Place)
	s.Access, s.Options.Known = source.Access, postgres.Known{SystemID: state.SystemID, Timeline: state.Timeline}
	repository := corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: claimVolume(s.Backups.Claim)}}}
	s.BackupsLevel, err = volume.WorkloadLevel(ctx, k.Env.Cluster, site.config.Namespace, &repository)
	return s, err
}

// planReplacement completes the spec of a restore that replaces the target's data. It refuses if an operator or Patroni
// would keep or bring back the old data.
func (s site) planReplacement(ctx context.Context, restore *spec) error {
	warnings, err := checkOperator(s.set, s.config, restore.Options.Clone)
	if err != nil {
		return err
	}
	restore.Job = s.place(jobSpec{Task: taskRestore, Claim: s.claim}, restore.Backups)
	restore.Reachable = slices.DeleteFunc(slices.Clone(restore.Standbys), func(name string) bool { return !s.mountable(s.claims.named(name)) })
	if restore.Job.Set, restore.Warnings, err = s.stoppable(ctx); err != nil {
		return err
	}
	inKubernetes, err := s.checkPatroni(ctx)
	restore.Options.NoPatroniState, restore.Warnings = !inKubernetes, append(restore.Warnings, warnings...)
	if err != nil || !restore.Options.ReplaysUnarchived() {
		return err
	}
	return s.addPeers(ctx, restore)
}

// pair returns the configuration of the target that has the backups, and of the target that receives them. For a
// restore in place they are the same.
func (k *Kind) pair(r api.PostgresRestoreRequest) (source, config Config, err error) {
	if source, err = activities.TargetConfig(KindName, r.Target, k.Targets); err != nil {
		return source, config, err
	}
	config, err = activities.TargetConfig(KindName, r.TargetName(), k.Targets)
	switch {
	case err != nil:
	case source.Stanza == "":
		err = api.BadInput("target %s has no stanza and no repository to restore from; set both in the worker's configuration", r.Target)
	case source.Namespace != config.Namespace:
		err = api.BadInput("a Job in namespace %s cannot mount the repository of target %s, which is in %s; "+
			"add a target in %[1]s with the same stanza and access to the repository, and restore from that",
			config.Namespace, r.Target, source.Namespace)
	case r.Into != "" && config.StatefulSet != "" && source.StatefulSet == config.StatefulSet:
		err = api.BadInput("targets %s and %s are the same StatefulSet; leave out into (--into) to restore in place", r.Target, r.Into)
	}
	return source, config, err
}

func options(r api.PostgresRestoreRequest, source, config Config, place postgres.Place) postgres.Options {
	o := postgres.Options{
		Place: place, Source: r.Target, To: r.To, Timeline: r.Timeline, Clone: r.Into != "", Drill: r.Drill, Overwrite: r.Overwrite,
		KeepOld: *cmp.Or(r.KeepOld, &config.KeepOld), VerifyRepository: r.Drill && !source.Drill.SkipRepository,
		MaxDataAge: source.Drill.MaxDataAge,
		Repository: postgres.Repository{Stanza: source.Stanza, Number: source.Repository.Number},
		// The restored roles, extensions and tables come from the source, so the settings that depend on them do too.
		Server: postgres.Server{
			Programs: config.Programs, Processes: config.Processes,
			Superuser: source.Superuser, Parameters: source.Parameters, Assertions: source.Assertions,
		},
	}
	if o.Clone {
		o.Server.Assertions = slices.Concat(source.Assertions, config.Assertions)
	}
	for _, v := range source.Env {
		o.Repository.Variables = append(o.Repository.Variables, v.Name)
	}
	if source.Repository.Claim != "" {
		o.Repository.Path = path.Join(repositoryDir, source.Repository.Path)
	}
	if source.Repository.Secret != "" {
		o.Repository.Secret, o.Repository.ConfigDir = secretDir, cmp.Or(source.Repository.SecretPath, "/etc/pgbackrest")
	}
	return o
}

// checkRepository refuses a missing PVC, Secret or key at once. Otherwise the executor's pod would stay Pending until it
// timed out.
func (s site) checkRepository(ctx context.Context, source Config) error {
	namespace, r := s.config.Namespace, source.Repository
	claim := s.claims.named(r.Claim)
	if r.Claim != "" && (claim == nil || claim.DeletionTimestamp != nil || claim.Spec.VolumeName == "") {
		return api.Refused("the repository's PVC %s/%s is missing, unbound or being deleted; check the target's repository.claim",
			namespace, r.Claim)
	}
	for _, v := range source.Env {
		if v.ValueFrom == nil || v.ValueFrom.SecretKeyRef == nil || *cmp.Or(v.ValueFrom.SecretKeyRef.Optional, new(false)) {
			continue
		}
		ref := v.ValueFrom.SecretKeyRef
		secret, err := s.cluster.CoreV1().Secrets(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return kube.Found(err, v.Name+"'s Secret", namespace+"/"+ref.Name)
		}
		if _, ok := secret.Data[ref.Key]; !ok {
			return api.Refused("Secret %s/%s has no key %s, from which the target's env takes %s", namespace, ref.Name, ref.Key, v.Name)
		}
	}
	if r.Secret == "" {
		return nil
	}
	_, err := s.cluster.CoreV1().Secrets(namespace).Get(ctx, r.Secret, metav1.GetOptions{})
	return kube.Found(err, "the repository's Secret", namespace+"/"+r.Secret)
}

// stoppable returns the workloads and PVCs that a restore stops and guards. It refuses if the pods run a Patroni that
// the target's configuration does not lead to.
func (s site) stoppable(ctx context.Context) (set stop.Set, warnings []api.Warning, err error) {
	c, claims := s.config, []string{s.claim}
	missing := s.template != nil && s.claims.named(s.claim) == nil
	if missing {
		claims = nil
	}
	if set, err = stop.Survey(ctx, s.cluster, c.Namespace, c.stopped(), claims); err != nil {
		return set, nil, err
	}
	if missing {
		set.Claims, set.Unbound = []string{s.claim}, []string{s.claim}
	}
	state, err := s.patroniState(ctx)
	if err != nil {
		return set, nil, err
	}
	for _, pod := range s.members(s.pods) {
		member, _ := patroni.Member(&pod)
		if member && !state.Exists {
			return set, nil, api.Refused("pod %s/%s runs Patroni, but Patroni's state was not found in Kubernetes; "+
				"set the target's patroni.scope, and patroni.endpoints if it uses Endpoints",
				c.Namespace, pod.Name)
		}
	}
	if string(state.Pause) == "true" {
		warnings = append(warnings, api.Warning{Path: c.Patroni.Scope,
			Message: `Patroni is paused, and a paused Patroni starts no server; ` +
				`run "patronictl resume" while the restore waits for the pods (a restore with --into ends the pause by itself)`})
	}
	return set, warnings, nil
}

// rehearse changes nothing, but refuses what the drain step of a real restore would: another writer of the members'
// volumes, or another operation on them.
func (s site) rehearse(ctx context.Context, target string, set stop.Set) error {
	set.Claims = slices.Concat(set.Claims, s.standbys(s.claims))
	return stop.Stop{Cluster: s.cluster, Set: set, Scope: kube.Scope{ID: "rehearsal of " +
		target, Target: target, Namespace: set.Namespace}}.Check(ctx)
}

func (k *Kind) planDiscard(
	ctx context.Context, r api.PostgresDiscardRequest,
) (plan activities.Plan[spec, api.PostgresDiscardReport], err error) {
	if err := k.checkUndoWindow(ctx, r); err != nil && !r.DryRun {
		return plan, err
	}
	config, err := activities.TargetConfig(KindName, r.Target, k.Targets)
	if err != nil {
		return plan, err
	}
	site, err := k.survey(ctx, config, false)
	if err != nil {
		return plan, err
	}
	if _, _, err := k.Env.Cluster.ClaimFacts(ctx, site.config.Namespace, site.claim); err != nil {
		return plan, err
	}
	plan.Snapshot, plan.Spec, plan.Report = site.snapshot(), k.newSpec(site), postgres.NewDiscardReport(r.DryRun)
	plan.Spec.DryRun, plan.Spec.Discard, plan.Spec.Job.Task = r.DryRun, r.Operations, taskDiscard
	plan.ReadOnly = r.DryRun
	if r.DryRun {
		return plan, k.checkUnheld(ctx, r.Target)
	}
	// Only a discard that names its restores may queue. Any other would wait for a running restore, and then remove
	// the old data that this restore has just set aside.
	plan.Locks, plan.Queue = []string{activities.TargetLock(r.Target)}, len(r.Operations) > 0
	return plan, nil
}

// checkUnheld refuses if another operation holds the target. A dry run needs this check because it takes no lock, and a
// running restore's admission policy would reject its pods.
func (k *Kind) checkUnheld(ctx context.Context, target string) error {
	owners, err := k.Env.Ledger.Owners(ctx)
	for _, owner := range owners {
		if owner.Name == activities.TargetLock(target) {
			return api.Refused("target %s is held by operation %s; wait until that has ended", target, owner.Operation)
		}
	}
	return err
}
