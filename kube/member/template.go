package member

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/rollout"
)

const (
	hookName     = "drydock-hook"
	accessVolume = "drydock-hook-access"
	// annotationReplaced is an annotation of the pod template. It records the settings that attach replaced.
	annotationReplaced = "drydock.io/member-replaced"
	// annotationPublished marks a Service on which attach turned on publishNotReadyAddresses. Its value is the name of
	// the StatefulSet.
	annotationPublished = "drydock.io/member-published"
	labelComponent      = "app.kubernetes.io/component"
	component           = "drydock-member-hook"
)

var hookCommand = []string{programDir + "/drydock", "member", "hold"}

// leastMemory is the lowest memory limit at which the init container can start Drydock's program.
var leastMemory = resource.MustParse("32Mi")

// replaced holds the settings that detach restores. It is stored as JSON in annotationReplaced.
type replaced struct {
	Container   string   `json:"container"`
	GracePeriod *int64   `json:"gracePeriod"`
	PreStop     []string `json:"preStop,omitempty"`
	// Resources holds the user's choices for the init container, so that a later attach keeps them.
	Resources *rollout.Chosen `json:"resources,omitempty"`
}

func readReplaced(template *corev1.PodTemplateSpec) (was replaced, attached bool) {
	err := json.Unmarshal([]byte(template.Annotations[annotationReplaced]), &was)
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

// withHook returns a copy of a pod template with the hook in it. Whatever is already there stays in its place, so that
// attaching again with the same options changes nothing and restarts nothing.
func withHook(live *corev1.PodTemplateSpec, was replaced, hook Hook) (*corev1.PodTemplateSpec, error) {
	template := live.DeepCopy()
	spec := &template.Spec
	spec.TerminationGracePeriodSeconds = new(int64(hook.GracePeriod.Seconds()))
	*entry(&spec.Volumes, volumeNamed(accessVolume)) = newAccessVolume(hook.GracePeriod)
	*entry(&spec.Volumes, volumeNamed(hookName)) = corev1.Volume{
		Name: hookName, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	}

	c := entry(&spec.Containers, containerNamed(was.Container))
	*entry(&c.VolumeMounts, mountedAt(accessDir)) = corev1.VolumeMount{Name: accessVolume, MountPath: accessDir, ReadOnly: true}
	*entry(&c.VolumeMounts, mountedAt(programDir)) = corev1.VolumeMount{Name: hookName, MountPath: programDir, ReadOnly: true}
	command := hookCommand
	if was.PreStop != nil {
		command = slices.Concat(hookCommand, []string{"--"}, was.PreStop)
	}
	setPreStop(c, command)

	// The init container copies the member's security context and resources. That way it passes the same admission
	// policies, and changes neither the pod's share of a quota nor its QoS class.
	resources, err := was.Resources.Over(c.Resources)
	if err != nil {
		return nil, err
	}
	limit, ok := was.Resources.Limit(corev1.ResourceMemory)
	if ok && limit.Cmp(leastMemory) < 0 {
		return nil, api.BadInput("a memory limit of %s is too low to install the hook; use --limits memory=%s or more",
			&limit, &leastMemory)
	}
	install := entry(&spec.InitContainers, containerNamed(hookName))
	install.Name, install.Image, install.Command = hookName, hook.Image, []string{kube.Program, "member", "install"}
	install.SecurityContext, install.Resources = c.SecurityContext, resources
	*entry(&install.VolumeMounts, mountedAt(programDir)) = corev1.VolumeMount{Name: hookName, MountPath: programDir}

	note, err := json.Marshal(was)
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, annotationReplaced, string(note))
	return template, err
}

// withoutHook returns a copy of a pod template in which the hook is removed and the replaced settings are restored.
func withoutHook(attached *corev1.PodTemplateSpec, was replaced) *corev1.PodTemplateSpec {
	template := attached.DeepCopy()
	delete(template.Annotations, annotationReplaced)
	spec := &template.Spec
	spec.TerminationGracePeriodSeconds = was.GracePeriod
	spec.InitContainers = slices.DeleteFunc(spec.InitContainers, containerNamed(hookName))
	spec.Volumes = slices.DeleteFunc(spec.Volumes, volumeNamed(hookName, accessVolume))
	if i := slices.IndexFunc(spec.Containers, containerNamed(was.Container)); i >= 0 {
		c := &spec.Containers[i]
		c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, mountedAt(programDir, accessDir))
		setPreStop(c, was.PreStop)
	}
	return template
}

// setPreStop sets a container's preStop command, or removes the preStop hook if the command is nil.
func setPreStop(c *corev1.Container, command []string) {
	c.Lifecycle = cmp.Or(c.Lifecycle, &corev1.Lifecycle{})
	c.Lifecycle.PreStop = nil
	if command != nil {
		c.Lifecycle.PreStop = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
	}
	if *c.Lifecycle == (corev1.Lifecycle{}) {
		c.Lifecycle = nil
	}
}

// entry returns the element of a list that matches. If there is none, it inserts an empty element at the front, which
// is where the printed patch puts a new one too.
func entry[T any](list *[]T, matches func(T) bool) *T {
	i := slices.IndexFunc(*list, matches)
	if i < 0 {
		*list, i = slices.Insert(*list, 0, *new(T)), 0
	}
	return &(*list)[i]
}

func containerNamed(name string) func(corev1.Container) bool {
	return func(c corev1.Container) bool { return c.Name == name }
}

func volumeNamed(names ...string) func(corev1.Volume) bool {
	return func(v corev1.Volume) bool { return slices.Contains(names, v.Name) }
}

func mountedAt(paths ...string) func(corev1.VolumeMount) bool {
	return func(m corev1.VolumeMount) bool { return slices.Contains(paths, m.MountPath) }
}

// newAccessVolume gives the hook what it needs to read its pod from the API server: a token, the cluster's CA, and the
// pod's namespace and name.
func newAccessVolume(grace time.Duration) corev1.Volume {
	field := func(name string) corev1.DownwardAPIVolumeFile {
		return corev1.DownwardAPIVolumeFile{
			Path: name, FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata." + name},
		}
	}
	// The kubelet renews a token daily, but stops once the pod is terminating. So the token must last for a day plus
	// the grace period.
	lifetime := int64((grace + 25*time.Hour).Seconds())
	return corev1.Volume{Name: accessVolume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: &lifetime}},
			{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}}},
			{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{field("namespace"), field("name")}}},
		},
	}}}
}

// servicePatch returns the patch that turns publishNotReadyAddresses on or off for a StatefulSet's Service. The
// setting keeps a terminating member's name in DNS, so that the other members can still reach it.
func servicePatch(set *appsv1.StatefulSet, publish bool) (rollout.Patch, error) {
	service := func(published bool) *corev1.Service {
		// The empty key stands for the Service's other annotations. Without it the patch would remove them all.
		s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"": ""}}}
		if published {
			s.Spec.PublishNotReadyAddresses, s.Annotations[annotationPublished] = true, set.Name
		}
		return s
	}
	to := service(publish)
	to.APIVersion, to.Kind, to.Namespace, to.Name = "v1", "Service", set.Namespace, set.Spec.ServiceName
	return rollout.Diff(service(!publish), to)
}
