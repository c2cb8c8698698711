package members

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/internal/rollout"
)

const (
	hookName     = "drydock-hook"
	accessVolume = "drydock-hook-access"
	// annotationReplaced, on the pod template, has what attach replaced.
	annotationReplaced = "drydock.io/member-replaced"
	// annotationPublished, on a Service, names the StatefulSet for which attach changed it.
	annotationPublished = "drydock.io/member-published"
	labelComponent      = "app.kubernetes.io/component"
	component           = "drydock-member-hook"
)

var hookCommand = []string{programDir + "/drydock", "member", "hold"}

// leastMemory leaves the init container room to start Drydock's program.
var leastMemory = resource.MustParse("32Mi")

// tree is part of a patch, in which a null means something.
type tree = map[string]any

// replaced is what detach puts back.
type replaced struct {
	Container   string   `json:"container"`
	GracePeriod *int64   `json:"gracePeriod"`
	PreStop     []string `json:"preStop,omitempty"`
	// Resources is what the user chose for the init container, which a later attach keeps.
	Resources *rollout.Chosen `json:"resources,omitempty"`
}

func readReplaced(set *appsv1.StatefulSet) (was replaced, attached bool) {
	err := json.Unmarshal([]byte(set.Spec.Template.Annotations[annotationReplaced]), &was)
	return was, err == nil
}

func preStop(c corev1.Container) *corev1.LifecycleHandler {
	if c.Lifecycle == nil {
		return nil
	}
	return c.Lifecycle.PreStop
}

func hooked(c corev1.Container) bool {
	hook := preStop(c)
	return hook != nil && hook.Exec != nil && len(hook.Exec.Command) > 0 && hook.Exec.Command[0] == hookCommand[0]
}

func attachPatch(set *appsv1.StatefulSet, c corev1.Container, was replaced, image string, grace time.Duration) (tree, error) {
	// With the member's own settings the init container passes the same policies, and changes neither quota nor QoS class.
	resources, err := was.Resources.Over(c.Resources)
	if err != nil {
		return nil, err
	}
	if limit, ok := was.Resources.Limit(corev1.ResourceMemory); ok && limit.Cmp(leastMemory) < 0 {
		return nil, api.BadInput("the hook cannot be installed within a memory limit of %s; give --limits memory=%s or more", &limit, &leastMemory)
	}
	install := corev1.Container{
		Name: hookName, Image: image, Command: []string{kube.Program, "member", "install"},
		SecurityContext: c.SecurityContext, Resources: resources, VolumeMounts: []corev1.VolumeMount{{Name: hookName, MountPath: programDir}},
	}
	note, err := json.Marshal(was)
	command := hookCommand
	if was.PreStop != nil {
		command = slices.Concat(hookCommand, []string{"--"}, was.PreStop)
	}
	return setPatch(set, string(note), tree{
		"terminationGracePeriodSeconds": int64(grace.Seconds()),
		"initContainers":                []rollout.ContainerPatch{rollout.PatchInitContainer(&set.Spec.Template.Spec, install)},
		"containers": []tree{{
			"name": c.Name, "lifecycle": tree{"preStop": tree{"exec": tree{"command": command}}},
			"volumeMounts": []corev1.VolumeMount{
				{Name: hookName, MountPath: programDir, ReadOnly: true}, {Name: accessVolume, MountPath: accessDir, ReadOnly: true},
			},
		}},
		"volumes": []corev1.Volume{{Name: hookName, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}, access(grace)},
	}), err
}

func access(grace time.Duration) corev1.Volume {
	field := func(name string) corev1.DownwardAPIVolumeFile {
		return corev1.DownwardAPIVolumeFile{Path: name, FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata." + name}}
	}
	// The kubelet renews a token daily, but not that of a terminating pod.
	lifetime := int64((grace + 25*time.Hour).Seconds())
	return corev1.Volume{Name: accessVolume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: &lifetime}},
		{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}}},
		{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{field("namespace"), field("name")}}},
	}}}}
}

func detachPatch(set *appsv1.StatefulSet, was replaced) tree {
	drop := func(key string, values ...string) (list []tree) {
		for _, value := range values {
			list = append(list, tree{key: value, "$patch": "delete"})
		}
		return list
	}
	lifecycle := tree{"preStop": nil}
	if was.PreStop != nil {
		lifecycle = tree{"preStop": tree{"exec": tree{"command": was.PreStop}}}
	}
	own := tree{"name": was.Container, "lifecycle": lifecycle, "volumeMounts": drop("mountPath", programDir, accessDir)}
	for _, c := range set.Spec.Template.Spec.Containers {
		if c.Name == was.Container && was.PreStop == nil && (c.Lifecycle == nil || *c.Lifecycle == corev1.Lifecycle{PreStop: c.Lifecycle.PreStop}) {
			own["lifecycle"] = nil
		}
	}
	return setPatch(set, nil, tree{
		"terminationGracePeriodSeconds": was.GracePeriod,
		"initContainers":                drop("name", hookName), "containers": []tree{own}, "volumes": drop("name", hookName, accessVolume),
	})
}

func setPatch(set *appsv1.StatefulSet, note any, spec tree) tree {
	return tree{
		"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": tree{"namespace": set.Namespace, "name": set.Name},
		"spec": tree{"template": tree{"metadata": tree{"annotations": tree{annotationReplaced: note}}, "spec": spec}},
	}
}

// servicePatch keeps a terminating member's name in DNS, by which the others reach it, or undoes that.
func servicePatch(set *appsv1.StatefulSet, publish bool) tree {
	annotations := tree{annotationPublished: nil}
	if publish {
		annotations[annotationPublished] = set.Name
	}
	return tree{
		"apiVersion": "v1", "kind": "Service", "metadata": tree{"namespace": set.Namespace, "name": set.Spec.ServiceName, "annotations": annotations},
		"spec": tree{"publishNotReadyAddresses": publish},
	}
}

func roleName(set string) string { return set + "-" + hookName }

// permissions let the hook read its pod. They name no pods, because the set may grow.
func permissions(set *appsv1.StatefulSet) (*rbacv1.Role, *rbacv1.RoleBinding) {
	meta := metav1.ObjectMeta{Namespace: set.Namespace, Name: roleName(set.Name), Labels: map[string]string{labelComponent: component}}
	version := rbacv1.SchemeGroupVersion.String()
	role := &rbacv1.Role{
		TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "Role"}, ObjectMeta: meta,
		Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "watch"}}},
	}
	account := cmp.Or(set.Spec.Template.Spec.ServiceAccountName, "default")
	return role, &rbacv1.RoleBinding{
		TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "RoleBinding"}, ObjectMeta: meta,
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: set.Namespace, Name: account}},
	}
}
