package postgres

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube/postgres/patroni"
)

// addPeers gives a restore's Job the volumes of the other members, because any of them may have been the last primary.
// It leaves out those that cannot attach where the first member's volume does, and refuses if the leader's is one.
func (s site) addPeers(ctx context.Context, restore *spec) error {
	if len(restore.Standbys) == 0 {
		return nil
	}
	leader := s.leadersClaim(restore.Standbys)
	var home *corev1.VolumeNodeAffinity
	// The leader comes early, so that it decides where the Job runs if the first member has lost its volume.
	for _, name := range slices.Concat([]string{s.claim, leader}, restore.Standbys) {
		claim := s.claims.named(name)
		if claim == nil || claim.Spec.VolumeName == "" || slices.Contains(restore.Job.PeerClaims, name) {
			continue
		}
		volume, err := s.cluster.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("reading the volume of PVC %s/%s: %w", claim.Namespace, name, err)
		}
		if home == nil {
			home = volume.Spec.NodeAffinity
		}
		beside := volume.Spec.NodeAffinity == nil || equality.Semantic.DeepEqual(home, volume.Spec.NodeAffinity)
		switch {
		case name == s.claim:
		case beside:
			s.addPeer(restore, name)
		case name == leader && restore.Options.Undo == nil: // An undo sets the leader's data aside, and needs none of its WAL.
			return postgres.WouldLoseCommits(`the leader's PVC %s cannot be mounted beside PVC %s, so its WAL cannot be read; `+
				`run "patronictl switchover --candidate %s-%s" first`, name, s.claim, s.set.Name, s.firstOrdinal())
		}
	}
	return nil
}

// leadersClaim returns the one of these PVCs that Patroni's leader uses, or "".
func (s site) leadersClaim(claims []string) string {
	for _, pod := range s.members(s.pods) {
		status, _ := patroni.StatusOf(&pod)
		i := slices.IndexFunc(claims, func(name string) bool { return mounts(&pod, name) })
		if status.Leads() && i >= 0 {
			return claims[i]
		}
	}
	return ""
}

func (s site) addPeer(restore *spec, claim string) {
	own := s.reach(jobSpec{Task: taskRestore, Claim: claim}, restore.Backups)
	root := path.Join(otherClaimsDir, claim)
	for i, m := range own.Container.Mounts {
		if postgres.Within(m.Dir, volumeDir) {
			own.Container.Mounts[i].Dir = root + strings.TrimPrefix(m.Dir, volumeDir)
		}
	}
	place := postgres.Place{Claim: claim, Directory: s.directory, Container: own.Container}
	restore.Job.Peers = append(restore.Job.Peers, postgres.Peer{Root: root, Place: place})
	restore.Job.PeerClaims = slices.Concat(restore.Job.PeerClaims, []string{claim}, own.OtherClaims)
}
