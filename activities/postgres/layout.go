package postgres

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
)

// layout is where a StatefulSet keeps its database.
type layout struct {
	set       *appsv1.StatefulSet
	container *corev1.Container
	// directory is PGDATA, relative to the root of the volume.
	directory string
	// live is the same, but is also known if it is the root of the volume. It is empty if it is unknown.
	live string
	// claim names the first member's PVC, which receives the restored data. template is the volumeClaimTemplate that it
	// comes from, or nil if the pod names the PVC directly.
	claim    string
	template *corev1.PersistentVolumeClaim
}

// scratchDirectory is where a drill restores to on its scratch volume, unless it can use the database's own directory.
const scratchDirectory = "pgdata"

// readLayout reads a target's StatefulSet. A drill takes only the image and the user from it, so it accepts layouts that
// could not be restored in place, and a target that has no StatefulSet.
func readLayout(ctx context.Context, cluster *kube.Cluster, c Config, drill bool) (layout, error) {
	switch {
	case c.StatefulSet == "" && drill:
		return repositoryLayout(c), nil
	case c.StatefulSet == "":
		return layout{}, api.Refused("the target has no statefulSet, so it has no data to replace or to discard; " +
			"test its backups with --drill, or restore them --into another target")
	}
	set, err := cluster.AppsV1().StatefulSets(c.Namespace).Get(ctx, c.StatefulSet, metav1.GetOptions{})
	if err != nil {
		return layout{}, kube.Found(err, "StatefulSet", c.Namespace+"/"+c.StatefulSet)
	}
	l, err := findLayout(set, c)
	if drill && err != nil && l.container != nil {
		l.directory, err = scratchDirectory, nil
	}
	return l, err
}

// repositoryLayout stands in for the StatefulSet of a target that has none.
func repositoryLayout(c Config) layout {
	l := layout{set: &appsv1.StatefulSet{}, container: &corev1.Container{}, directory: scratchDirectory}
	l.set.Spec.Template.Spec.SecurityContext = c.SecurityContext
	// As root, the executor needs its capabilities to become the user postgres. Otherwise it gives them up, so that a
	// namespace with the restricted Pod Security Standard admits it.
	user := c.SecurityContext
	if *cmp.Or(user.RunAsNonRoot, new(false)) || *cmp.Or(user.RunAsUser, new(int64(0))) != 0 {
		l.container.SecurityContext = &corev1.SecurityContext{
			RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: cmp.Or(user.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}),
		}
	}
	return l
}

func findLayout(set *appsv1.StatefulSet, c Config) (l layout, err error) {
	l.set = set
	pod, name := &set.Spec.Template.Spec, "StatefulSet "+set.Namespace+"/"+set.Name
	template := slices.IndexFunc(set.Spec.VolumeClaimTemplates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == c.Volume })
	volume := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == c.Volume && v.PersistentVolumeClaim != nil })
	switch {
	case template >= 0:
		l.template = &set.Spec.VolumeClaimTemplates[template]
		l.claim = l.claimPrefix() + l.firstOrdinal()
	case volume >= 0:
		l.claim = pod.Volumes[volume].PersistentVolumeClaim.ClaimName
	default:
		return l, api.Refused("%s has no volumeClaimTemplate or PVC volume named %s; "+
			"set the target's volume to the one that holds the data", name, c.Volume)
	}
	if l.template == nil && max(*set.Spec.Replicas, c.Replicas) > 1 {
		return l, api.Refused("the members of %s would all share PVC %s; give the StatefulSet a volumeClaimTemplate, or use one replica",
			name, l.claim)
	}
	i := slices.IndexFunc(pod.Containers, func(container corev1.Container) bool {
		return cmp.Or(c.Container, container.Name) == container.Name &&
			slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == c.Volume && !m.ReadOnly })
	})
	if i < 0 {
		return l, api.Refused("no container %sof %s mounts volume %s read-write; check the target's container and volume",
			strings.TrimLeft(c.Container+" ", " "), name, c.Volume)
	}
	l.container = &pod.Containers[i]
	l.directory, err = dataDirectory(l.container, c)
	l.live = l.directory
	return l, err
}

func (l layout) firstOrdinal() string {
	return fmt.Sprint(cmp.Or(l.set.Spec.Ordinals, &appsv1.StatefulSetOrdinals{}).Start)
}

// containerDataDirectory is PGDATA as the container sees it.
func containerDataDirectory(container *corev1.Container, c Config) string {
	var variable string
	for _, v := range container.Env {
		if v.Name == "PGDATA" {
			variable = v.Value
		}
	}
	return path.Clean(cmp.Or(c.DataDirectory, variable))
}

// dataDirectory returns PGDATA relative to the root of the volume, rather than as the container sees it. The root
// itself is returned as ".", along with the refusal to restore there.
func dataDirectory(container *corev1.Container, c Config) (string, error) {
	data := containerDataDirectory(container, c)
	if !path.IsAbs(data) || strings.Contains(data, "$(") {
		return "", api.Refused("container %s has no PGDATA variable with a literal absolute path; "+
			"set the target's dataDirectory to that path", container.Name)
	}
	var mount corev1.VolumeMount
	for _, m := range container.VolumeMounts {
		m.MountPath = path.Clean(m.MountPath)
		switch {
		case postgres.Within(data, m.MountPath) && len(m.MountPath) > len(mount.MountPath):
			mount = m
		case postgres.Within(m.MountPath, data) && m.MountPath != data && !m.ReadOnly:
			return "", api.Refused("container %s mounts volume %s inside its data directory, where it would hide restored files; "+
				"mount it elsewhere (for pg_wal, use a symbolic link)", container.Name, m.Name)
		}
	}
	if mount.Name != c.Volume || mount.SubPathExpr != "" {
		return "", api.Refused("the data directory %s of container %s is not at a fixed path on volume %s; "+
			"check the target's volume and dataDirectory, and mount the volume without subPathExpr", data, container.Name, c.Volume)
	}
	directory := strings.Trim(path.Join(mount.SubPath, strings.TrimPrefix(data, mount.MountPath)), "/")
	if directory == "" || directory == "." {
		return ".", api.Refused("the data directory %s is the root of volume %s, so the restored copy cannot be made beside it; "+
			"move it to a subdirectory, and mount that with subPath or point PGDATA at it (a drill works as it is)",
			data, c.Volume)
	}
	return directory, nil
}

func (l layout) claimPrefix() string { return l.template.Name + "-" + l.set.Name + "-" }

// standbys returns the bound PVCs of all members but the first. It includes those of members that were scaled away,
// because they still hold data.
func (l layout) standbys(claims []corev1.PersistentVolumeClaim) (names []string) {
	if l.template == nil {
		return nil
	}
	for _, claim := range claims {
		ordinal, ours := strings.CutPrefix(claim.Name, l.claimPrefix())
		n, err := strconv.ParseUint(ordinal, 10, 31)
		if ours && err == nil && ordinal == fmt.Sprint(n) && claim.Name != l.claim && claim.Spec.VolumeName != "" &&
			claim.DeletionTimestamp == nil {
			names = append(names, claim.Name)
		}
	}
	slices.Sort(names)
	return names
}

// firstClaim returns the first member's PVC as the StatefulSet controller would create it.
func (l layout) firstClaim() *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: l.claim, Labels: map[string]string{}, Annotations: l.template.Annotations}, Spec: l.template.Spec,
	}
	maps.Copy(claim.Labels, l.template.Labels)
	maps.Copy(claim.Labels, l.set.Spec.Selector.MatchLabels)
	return claim
}

func listClaims(ctx context.Context, cluster *kube.Cluster, namespace string) (claimList, error) {
	claims, err := cluster.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the PVCs of namespace %s: %w", namespace, err)
	}
	return claims.Items, nil
}

type claimList []corev1.PersistentVolumeClaim

func (claims claimList) named(name string) *corev1.PersistentVolumeClaim {
	i := slices.IndexFunc(claims, func(c corev1.PersistentVolumeClaim) bool { return c.Name == name })
	if i >= 0 {
		return &claims[i]
	}
	return nil
}

// usersNode returns the node of a running pod that mounts the PVC. It returns "" if there is none, or if the PVC can be
// mounted on several nodes.
func usersNode(pods []corev1.Pod, claim *corev1.PersistentVolumeClaim) string {
	if claim == nil || slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
		return ""
	}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" && kube.Terminated(&pod) == nil && mounts(&pod, claim.Name) {
			return pod.Spec.NodeName
		}
	}
	return ""
}
