package postgres

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
)

// otherClaimsDir is where an executor mounts a member's PVCs other than the data PVC, each in a directory of its name.
const otherClaimsDir = "/drydock/claims"

// reach adds to a Job the other PVCs that its member writes to, because pg_wal may be a symbolic link to any of them.
// It also records where the database's container mounts each, so that the executor can follow such a link.
func (s site) reach(j jobSpec, backups Repository) jobSpec {
	if j.Claim == "" || j.Task == taskList || j.Task == taskDiscard || j.Task == taskServing {
		return j
	}
	j.Container = postgres.Container{DataDirectory: containerDataDirectory(s.container, s.config)}
	for _, m := range s.container.VolumeMounts {
		mount := postgres.Mount{Path: path.Clean(m.MountPath)}
		claim := s.memberClaim(m.Name, j.Claim)
		switch {
		case m.ReadOnly || m.SubPathExpr != "":
		case claim == j.Claim:
			mount.Dir = path.Join(volumeDir, m.SubPath)
		case claim != backups.Claim && s.mayMount(j.Task, claim):
			mount.Dir = path.Join(otherClaimsDir, claim, m.SubPath)
			j.OtherClaims = append(j.OtherClaims, claim)
		}
		j.Container.Mounts = append(j.Container.Mounts, mount)
	}
	j.OtherClaims = slices.Compact(slices.Sorted(slices.Values(j.OtherClaims)))
	return j
}

// memberClaim returns the PVC behind a volume of the member whose data is on dataClaim. It returns "" if the volume is
// not a PVC, or if several members share it.
func (s site) memberClaim(volume, dataClaim string) string {
	switch {
	case volume == s.config.Volume:
		return dataClaim
	case slices.ContainsFunc(s.set.Spec.VolumeClaimTemplates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == volume }):
		return volume + "-" + s.set.Name + "-" + s.ordinal(dataClaim)
	case len(s.standbys(s.claims)) > 0 || max(*s.set.Spec.Replicas, s.config.Replicas) > 1:
		return ""
	}
	for _, v := range s.set.Spec.Template.Spec.Volumes {
		source := v.PersistentVolumeClaim
		if v.Name == volume && source != nil && !source.ReadOnly {
			return source.ClaimName
		}
	}
	return ""
}

// ordinal returns the StatefulSet ordinal of the member whose data is on the given PVC.
func (l layout) ordinal(dataClaim string) string {
	if l.template == nil {
		return l.firstOrdinal()
	}
	return strings.TrimPrefix(dataClaim, l.claimPrefix())
}

// mayMount reports whether a PVC can be added to a Job without keeping the Job's pod from starting.
func (s site) mayMount(t task, name string) bool {
	claim := s.claims.named(name)
	if claim == nil || claim.Spec.VolumeName == "" || claim.DeletionTimestamp != nil {
		return false
	}
	stopped := t == taskRestore || t == taskStandby
	if !stopped && !s.mountable(claim) {
		return false
	}
	// A PVC that another workload uses does not belong to the member, so it is left alone.
	return !slices.ContainsFunc(s.pods, func(pod corev1.Pod) bool {
		return !kube.OwnedBy(&pod, string(s.set.UID)) && pod.Labels[kube.LabelOperation] == "" && kube.Terminated(&pod) == nil &&
			mounts(&pod, name)
	})
}

// place chooses a Job's volumes. If a running pod has one of them attached, it pins the Job to that pod's node.
func (s site) place(j jobSpec, backups Repository) jobSpec {
	j = s.reach(j, backups)
	if j.Task != taskRestore && j.Task != taskStandby {
		for _, claim := range append([]string{j.Claim}, j.OtherClaims...) {
			j.Node = cmp.Or(j.Node, usersNode(s.pods, s.claims.named(claim)))
		}
	}
	node := usersNode(s.pods, s.claims.named(backups.Claim))
	switch {
	case !j.Task.readsBackups():
	case backups.TemporaryHost:
		j.HostNode = node
	default:
		j.Node = cmp.Or(j.Node, node)
	}
	return j
}

// mountable reports whether a Job can mount the PVC now, even if the database is running.
func (s site) mountable(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" && claim.UID != "" &&
		(!slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) || usersNode(s.pods, claim) == "")
}

func mounts(pod *corev1.Pod, claim string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}
