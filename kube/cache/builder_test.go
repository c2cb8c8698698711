package cache

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

type change = func(*corev1.Pod)

// mounter returns a pod that mounts a directory of the node at /cache.
func mounter(host string, changes ...change) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "pod"}, Spec: corev1.PodSpec{
		NodeName:   "node",
		Volumes:    []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: host}}}},
		Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "cache", MountPath: "/cache"}}}},
	}}
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func mountOf(pod *corev1.Pod) *corev1.VolumeMount { return &pod.Spec.Containers[0].VolumeMounts[0] }

func selected(pod *corev1.Pod) { pod.Labels = map[string]string{"app": "builder"} }
func claims(pod *corev1.Pod)   { pod.Annotations = map[string]string{AnnotationClaims: "true"} }
func readOnly(pod *corev1.Pod) { mountOf(pod).ReadOnly = true }

func name(name string) change    { return func(pod *corev1.Pod) { pod.Name = name } }
func subPath(path string) change { return func(pod *corev1.Pod) { mountOf(pod).SubPath = path } }
func expression(pod *corev1.Pod) { mountOf(pod).SubPathExpr = "$(POD)" }

func cacheWith(objects ...runtime.Object) *Cache {
	cluster := &kube.Cluster{Interface: fake.NewSimpleClientset(append(objects, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}})...)}
	builders := Builders{Cluster: cluster, Namespace: "ci", Selector: labels.SelectorFromSet(labels.Set{"app": "builder"}), Mount: "/cache"}
	return &Cache{Builders: builders, Node: "node", Root: "/data/cache"}
}

func TestLocateRefusesWhatIsNoCache(t *testing.T) {
	for i, c := range []struct {
		pod     *corev1.Pod
		message string
	}{
		{mounter("/data/cache", readOnly), "mounts nothing read-write"},
		{mounter("/data", expression), "subPathExpr"},
		{mounter("", func(pod *corev1.Pod) { pod.Spec.Volumes[0].HostPath = nil }), "not a hostPath"},
		{mounter("/"), "belongs to the node's system"},
		{mounter("/var/lib/"), "belongs to the node's system"},
		{mounter("/tmp"), "belongs to the node's system"},
		{mounter("/var", subPath("lib/kubelet/pods")), "belongs to the node's system"},
		{mounter("/var/lib/buildkit"), "buildctl prune"},
		{mounter("/home/ci/.local/share/buildkit/x"), "buildctl prune"},
		{mounter("/var/lib/containerd/x"), "crictl rmi --prune"},
		{mounter("/data/io.containerd.content.v1.content/blobs"), "crictl rmi --prune"},
	} {
		_, err := cacheWith().Locate(c.pod)
		require.ErrorContains(t, err, c.message, i)
		require.Equal(t, api.CauseRefused, api.CauseOf(err))
	}
}

func TestSourceIsTheBuilderLikeliestToStay(t *testing.T) {
	ended := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }
	pod, location, err := cacheWith(
		mounter("/data/cache", selected, name("a")), mounter("/data", selected, claims, subPath("cache"), name("b")),
		mounter("/old", selected, claims, ended, name("c")), mounter("/other", name("d")),
	).Source(t.Context(), "node")
	require.NoError(t, err)
	require.Equal(t, []any{"b", Location{Volume: "/data", SubPath: "cache"}}, []any{pod.Name, location})

	_, _, err = cacheWith(mounter("/data/a", selected, name("a")), mounter("/data/b", selected, name("b"))).Source(t.Context(), "node")
	require.ErrorContains(t, err, "in different directories")
}

func TestCertifyWaitsForEveryWriterThatDoesNotClaim(t *testing.T) {
	viaClaim := func(pod *corev1.Pod) {
		pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "local"}}
	}
	failed := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }
	terminated := func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}}
	}
	for what, c := range map[string]struct {
		pod   *corev1.Pod
		waits bool
	}{
		"the root":                     {mounter("/data/cache/"), true},
		"a parent":                     {mounter("/"), true},
		"a child":                      {mounter("/data", subPath("cache/a")), true},
		"a sub-path that is not known": {mounter("/data", expression), true},
		"a local volume":               {mounter("", viaClaim), true},
		"an init container":            {mounter("/data", func(p *corev1.Pod) { p.Spec.InitContainers, p.Spec.Containers = p.Spec.Containers, nil }), true},
		"an undeclared builder":        {mounter("/data/cache", selected), true},
		"a declared stranger":          {mounter("/data/cache", claims), true},
		"another namespace's builder":  {mounter("/data/cache", selected, claims, func(p *corev1.Pod) { p.Namespace = "other" }), true},
		"a builder without the root":   {mounter("/data/cache/a", selected, claims), true},
		"only the phase Failed":        {mounter("/data/cache", failed), true},
		"a terminated pod":             {mounter("/data/cache", failed, terminated), false},
		"a declared builder":           {mounter("/data/cache", selected, claims), false},
		"a reader":                     {mounter("/", readOnly), false},
		"a read-only local volume":     {mounter("", viaClaim, func(p *corev1.Pod) { p.Spec.Volumes[0].PersistentVolumeClaim.ReadOnly = true }), false},
		"a sibling":                    {mounter("/data/cache2"), false},
		"a sibling's sub-path":         {mounter("/data", subPath("other")), false},
	} {
		err := cacheWith(c.pod,
			&corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "local"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "local"},
			},
			&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "local"}, Spec: corev1.PersistentVolumeSpec{
				PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			}},
		).Certify(t.Context(), "job")
		if !c.waits {
			require.NoError(t, err, what)
			continue
		}
		require.True(t, kube.IsWaiting(err), what)
		require.ErrorContains(t, err, fmt.Sprintf("pod %s/pod mounts", c.pod.Namespace), what)
	}
}

func TestCertifyWaitsForCronJobsThatCouldStartAWriter(t *testing.T) {
	waits := func(suspend bool, changes ...change) bool {
		pod := mounter("/data", changes...)
		cron := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "cron"}, Spec: batchv1.CronJobSpec{Suspend: &suspend}}
		cron.Spec.JobTemplate.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
		return kube.IsWaiting(cacheWith(cron).CertifyCronJobs(t.Context()))
	}
	require.True(t, waits(false))
	require.False(t, waits(true))
	require.False(t, waits(false, selected, claims))
	require.False(t, waits(false, func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"pool": "other"} }))
}

func TestEntriesThatHoldAPodsMountArePinned(t *testing.T) {
	secret := func(pod *corev1.Pod) {
		pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts,
			corev1.VolumeMount{Name: "token", MountPath: "/cache/npm/auth"})
	}
	pinned, err := cacheWith(mounter("/data/cache/go/pkg", readOnly, name("a")),
		mounter("/data/cache", selected, claims, secret, name("b"))).Pinned(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[string]string{"go": "pod ci/a has it mounted", "npm": "pod ci/b has volume token mounted inside it"}, pinned)
}
