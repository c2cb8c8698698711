package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/misread"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/patroni"
	"github.com/drydock-ops/drydock/kube/stop"
)

// site is a target as it is now.
type site struct {
	layout
	cluster *kube.Cluster
	config  Config
	claims  claimList
	pods    []corev1.Pod
}

func (k *Kind) survey(ctx context.Context, config Config) (s site, err error) {
	s = site{cluster: k.Env.Cluster, config: config}
	if k.Env.Image == "" {
		return s, api.Refused("the worker has no image for its executors; set image in its configuration")
	}
	pods, err := s.cluster.CoreV1().Pods(config.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return s, fmt.Errorf("listing the pods of namespace %s: %w", config.Namespace, err)
	}
	s.pods = pods.Items
	if s.layout, err = readLayout(ctx, s.cluster, config); err != nil {
		return s, cmp.Or(withoutStatefulSet(s.pods, config), err)
	}
	s.claims, err = listClaims(ctx, s.cluster, config.Namespace)
	return s, err
}

func (s site) snapshot() activities.Snapshot {
	return activities.Snapshot{Namespace: s.config.Namespace, Timeouts: s.config.Timeouts, Subject: corev1.ObjectReference{
		APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: s.set.Namespace, Name: s.set.Name, UID: s.set.UID,
	}}
}

func (k *Kind) newSpec(s site) spec {
	return spec{
		Config: s.config, Image: k.Env.Image, Standbys: s.standbys(s.claims),
		Options: postgres.Options{Place: postgres.Place{Claim: s.claim, Directory: s.directory}},
	}
}

func (k *Kind) planRestore(ctx context.Context, r api.PostgresRestoreRequest) (snapshot activities.Snapshot, err error) {
	source, config, err := k.pair(r)
	if err != nil {
		return snapshot, err
	}
	site, err := k.survey(ctx, config)
	if err != nil {
		return snapshot, err
	}
	if err := site.checkRepository(ctx, source.Repository); err != nil {
		return snapshot, err
	}
	state, err := states(k.Env.Ledger).Get(ctx, r.Target)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return snapshot, err
	}
	s := k.newSpec(site)
	s.Backups, s.DryRun, s.Options = source.Repository, r.DryRun, options(r, source, config, s.Options.Place)
	s.Options.Known = postgres.Known{SystemID: state.SystemID, Timeline: state.Timeline}
	repository := corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: claimVolume(s.Backups.Claim)}}}
	if s.BackupsLevel, err = k.Env.Cluster.WorkloadLevel(ctx, config.Namespace, &repository); err != nil {
		return snapshot, err
	}

	snapshot = site.snapshot()
	snapshot.ReadOnly = r.DryRun || r.Drill
	if r.Drill {
		s.Job, s.Standbys = site.place(jobSpec{Task: taskDrill}, s.Backups), nil
	} else if err := site.planReplacement(ctx, &s); err != nil {
		return snapshot, err
	}
	// The time for which the old data stays may come from the target.
	r.KeepOld = &s.Options.KeepOld
	s.Warnings = append(misread.InRequest(r), s.Warnings...)
	if r.DryRun && !r.Drill {
		if err := site.rehearse(ctx, r.TargetName(), s.Job.Set); err != nil {
			return snapshot, err
		}
	}
	if !snapshot.ReadOnly {
		snapshot.Locks = append(s.Job.Set.Locks(), activities.TargetLock(r.TargetName()))
	}
	return activities.With(snapshot, s, api.PostgresRestoreReport{
		DryRun: r.DryRun, Drill: r.Drill, Source: r.Target, To: r.To, Data: api.PostgresUnchanged, Warnings: []api.Warning{},
	})
}

// planReplacement completes the spec of a restore that replaces the site's data, unless something else would
// keep or bring back the old data.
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
	return err
}

// pair returns the target that has the backups, and the one that gets them.
func (k *Kind) pair(r api.PostgresRestoreRequest) (source, config Config, err error) {
	if source, err = k.config(r.Target); err != nil {
		return source, config, err
	}
	switch config, err = k.config(r.TargetName()); {
	case err != nil:
	case source.Stanza == "":
		err = api.BadInput("target %s has no stanza and no repository to restore from", r.Target)
	case source.Namespace != config.Namespace:
		err = api.BadInput("a Job in namespace %s cannot mount the repository of target %s, which is in %s; add a target in %[1]s with the same stanza and a way to the repository, and restore from that",
			config.Namespace, r.Target, source.Namespace)
	case r.Into != "" && source.StatefulSet == config.StatefulSet:
		err = api.BadInput("targets %s and %s are the same StatefulSet; leave out into (--into) to restore in place", r.Target, r.Into)
	}
	return source, config, err
}

func options(r api.PostgresRestoreRequest, source, config Config, place postgres.Place) postgres.Options {
	o := postgres.Options{
		Place: place, Source: r.Target, To: r.To, Timeline: r.Timeline, Clone: r.Into != "", Drill: r.Drill, Overwrite: r.Overwrite,
		KeepOld: *cmp.Or(r.KeepOld, &config.KeepOld), VerifyRepository: r.Drill && !source.Drill.SkipRepository,
		Repository: postgres.Repository{Stanza: source.Stanza, Number: source.Repository.Number},
		// The roles, the extensions and the tables are the source's.
		Server: postgres.Server{
			Programs: config.Programs, Processes: config.Processes,
			Superuser: source.Superuser, Parameters: source.Parameters, Assertions: source.Assertions,
		},
	}
	if o.Clone {
		o.Server.Assertions = slices.Concat(source.Assertions, config.Assertions)
	}
	if source.Repository.Claim != "" {
		o.Repository.Path = path.Join(repositoryDir, source.Repository.Path)
	}
	if source.Repository.Secret != "" {
		o.Repository.Secret, o.Repository.ConfigDir = secretDir, cmp.Or(source.Repository.SecretPath, "/etc/pgbackrest")
	}
	return o
}

// checkRepository finds at once what would leave a pod pending.
func (s site) checkRepository(ctx context.Context, r Repository) error {
	namespace := s.config.Namespace
	if claim := s.claims.named(r.Claim); r.Claim != "" && (claim == nil || claim.DeletionTimestamp != nil || claim.Spec.VolumeName == "") {
		return api.Refused("the repository's claim %s/%s does not exist, or has no volume", namespace, r.Claim)
	}
	if r.Secret == "" {
		return nil
	}
	_, err := s.cluster.CoreV1().Secrets(namespace).Get(ctx, r.Secret, metav1.GetOptions{})
	return kube.Found(err, "the repository's Secret", namespace+"/"+r.Secret)
}

// stoppable returns what a restore stops, unless the target's configuration is at odds with its pods.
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
	for i := range s.pods {
		if member, _ := patroni.Member(&s.pods[i]); member && !state.Exists && kube.OwnedBy(&s.pods[i], string(s.set.UID)) {
			return set, nil, api.Refused("pod %s/%s runs Patroni, whose state was not found; set the target's patroni.scope, and patroni.endpoints if it uses Endpoints",
				c.Namespace, s.pods[i].Name)
		}
	}
	if string(state.Pause) == "true" {
		warnings = append(warnings, api.Warning{Path: c.Patroni.Scope,
			Message: `Patroni is paused, and a paused Patroni starts no server; unless a restore into this target ends the pause, run "patronictl resume" while the restore waits for its members`})
	}
	return set, warnings, nil
}

// rehearse refuses what drain would: other writers of the members' volumes, or another operation on them.
func (s site) rehearse(ctx context.Context, target string, set stop.Set) error {
	set.Claims = slices.Concat(set.Claims, s.standbys(s.claims))
	return stop.Stop{Cluster: s.cluster, Set: set, Scope: kube.Scope{ID: "rehearsal of " + target, Target: target, Namespace: set.Namespace}}.Check(ctx)
}

func (t task) readsBackups() bool { return t == taskRestore || t == taskDrill || t == taskCheck }

func (k *Kind) planDiscard(ctx context.Context, r api.PostgresDiscardRequest) (snapshot activities.Snapshot, err error) {
	config, err := k.config(r.Target)
	if err != nil {
		return snapshot, err
	}
	site, err := k.survey(ctx, config)
	if err != nil {
		return snapshot, err
	}
	if _, _, err := k.Env.Cluster.ClaimFacts(ctx, config.Namespace, site.claim); err != nil {
		return snapshot, err
	}
	if r.DryRun {
		if err := k.checkUnheld(ctx, r.Target); err != nil {
			return snapshot, err
		}
	}
	s := k.newSpec(site)
	s.DryRun, s.Discard, s.Job.Task = r.DryRun, r.Operations, taskDiscard
	snapshot = site.snapshot()
	if snapshot.ReadOnly = r.DryRun; !r.DryRun {
		// One that names nothing must not wait for a restore, and then remove what that has just set aside.
		snapshot.Locks, snapshot.Queue = []string{activities.TargetLock(r.Target)}, len(r.Operations) > 0
	}
	return activities.With(snapshot, s, api.PostgresDiscardReport{DryRun: r.DryRun, Copies: []api.PostgresCopy{}, Warnings: []api.Warning{}})
}

// checkUnheld is for a dry run, which takes no lock, and whose pods a restore's policy would reject.
func (k *Kind) checkUnheld(ctx context.Context, target string) error {
	owners, err := k.Env.Ledger.Owners(ctx)
	for _, owner := range owners {
		if owner.Name == activities.TargetLock(target) {
			return api.Refused("target %s is held by operation %s; wait until that has ended", target, owner.Operation)
		}
	}
	return err
}
