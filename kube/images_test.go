package kube

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
)

func templateOf(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}}
}

func TestImagesComeFromPodsAndEveryTemplate(t *testing.T) {
	m := metav1.ObjectMeta{Namespace: "ns", Name: "x"}
	cluster := Cluster{Interface: fake.NewClientset(
		&appsv1.Deployment{ObjectMeta: m, Spec: appsv1.DeploymentSpec{Template: templateOf("deployed")}},
		&appsv1.ReplicaSet{ObjectMeta: m, Spec: appsv1.ReplicaSetSpec{Template: templateOf("rollback")}},
		&appsv1.StatefulSet{ObjectMeta: m, Spec: appsv1.StatefulSetSpec{Template: templateOf("stateful")}},
		&appsv1.DaemonSet{ObjectMeta: m, Spec: appsv1.DaemonSetSpec{Template: templateOf("daemon")}},
		&batchv1.Job{ObjectMeta: m, Spec: batchv1.JobSpec{Template: templateOf("job")}},
		&batchv1.CronJob{
			ObjectMeta: m, Spec: batchv1.CronJobSpec{JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: templateOf("nightly")}}},
		},
		&corev1.Pod{
			ObjectMeta: m,
			Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Image: "deployed"}}, InitContainers: []corev1.Container{{Image: "init"}},
				EphemeralContainers: []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Image: "debug"}}},
				Volumes:             []corev1.Volume{{VolumeSource: corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: "model"}}}},
			},
			Status: corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{ImageID: "resolved"}}},
		},
	)}
	images, err := cluster.Images(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"deployed": "Deployment ns/x", "rollback": "ReplicaSet ns/x", "stateful": "StatefulSet ns/x", "daemon": "DaemonSet ns/x",
		"job": "Job ns/x", "nightly": "CronJob ns/x", "init": "pod ns/x", "debug": "pod ns/x", "model": "pod ns/x", "resolved": "pod ns/x",
	}, images)
}

func TestImagesThatARollbackNeedsAreInUse(t *testing.T) {
	revision := func(name, data string) *appsv1.ControllerRevision {
		meta := metav1.ObjectMeta{Namespace: "ns", Name: name}
		return &appsv1.ControllerRevision{ObjectMeta: meta, Data: runtime.RawExtension{Raw: []byte(data)}}
	}
	cluster := Cluster{Interface: fake.NewClientset(
		revision("db", `{"spec":{"template":{"$patch":"replace","spec":{"containers":[{"image":"db:v1"}],
			"initContainers":[{"image":"init:v1"}],"volumes":[{"image":{"reference":"model:v1"}}]}}}}`),
		revision("custom", `{"spec": {"workers": [{"image": "worker:v1"}]}}`),
		revision("other", `[1]`),
	)}
	images, err := cluster.Images(t.Context())
	require.NoError(t, err)
	const db = "ControllerRevision ns/db"
	assert.Equal(t, map[string]string{"db:v1": db, "init:v1": db, "model:v1": db, "worker:v1": "ControllerRevision ns/custom"}, images)
}

// pagedPods serves three pages of one pod each. The first requests for the last page fail with the given errors.
func pagedPods(failures ...error) Cluster {
	client := fake.NewClientset()
	client.PrependReactor("list", "pods", func(action k8stesting.Action) (bool, runtime.Object, error) {
		list, _ := action.(k8stesting.ListActionImpl)
		page := list.ListOptions.Continue
		if page == "third" && len(failures) > 0 {
			err := failures[0]
			failures = failures[1:]
			return true, nil, err
		}
		next := map[string]string{"": "second", "second": "third"}[page]
		return true, &corev1.PodList{ListMeta: metav1.ListMeta{Continue: next}, Items: []corev1.Pod{{Spec: templateOf("page " + page).Spec}}}, nil
	})
	return Cluster{Interface: client}
}

func TestImagesAreReadToTheLastPage(t *testing.T) {
	cluster := pagedPods(apierrors.NewResourceExpired("too old"))
	images, err := cluster.Images(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"page ", "page second", "page third"}, slices.Sorted(maps.Keys(images)))
}

func TestImagesAreUnknownIfOnePageIsLost(t *testing.T) {
	cluster := pagedPods(errors.New("connection reset"))
	_, err := cluster.Images(t.Context())
	assert.ErrorContains(t, err, "listing pods: connection reset")
}

func TestImageUsersAreTheWorkloadsAndNotWhatTheyOwn(t *testing.T) {
	object := func(name, owner string) metav1.ObjectMeta {
		m := metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}
		if owner != "" {
			m.OwnerReferences = []metav1.OwnerReference{{UID: types.UID(owner), Controller: new(true)}}
		}
		return m
	}
	running := corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{ImageID: "resolved"}}}
	cluster := Cluster{Interface: fake.NewClientset(
		&appsv1.Deployment{ObjectMeta: object("web", ""), Spec: appsv1.DeploymentSpec{Template: templateOf("app")}},
		&appsv1.ReplicaSet{ObjectMeta: object("web-1", "web"), Spec: appsv1.ReplicaSetSpec{Template: templateOf("app")}},
		&corev1.Pod{ObjectMeta: object("web-1-a", "web-1"), Spec: templateOf("app").Spec, Status: running},
		&corev1.Pod{ObjectMeta: object("worker", "unknown-operator"), Spec: templateOf("app").Spec},
	)}

	users, err := cluster.ImageUsers(t.Context())

	require.NoError(t, err)
	assert.Equal(t, map[string][]string{"app": {"Deployment ns/web", "pod ns/worker"}, "resolved": {"Deployment ns/web"}}, users)
}
