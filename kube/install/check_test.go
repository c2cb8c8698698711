package install

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/helm"
	"github.com/drydock-ops/drydock/kube/registry/sidecar"
)

// planIn returns a plan whose release has one PVC, in a cluster that allows all but the denied resource.
func planIn(t *testing.T, claimSpec, denied string, objects ...runtime.Object) *Plan {
	client := fake.NewClientset(objects...)
	client.PrependReactor("create", "selfsubjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SelfSubjectAccessReview)
		review.Status.Allowed = review.Spec.ResourceAttributes.Resource != denied
		return true, review, nil
	})
	claim, _ := values(t, "{kind: PersistentVolumeClaim, metadata: {namespace: drydock, name: ledger}, spec: "+claimSpec+"}")
	object := helm.Object{Unstructured: &unstructured.Unstructured{Object: claim}}
	object.Resource.Resource = "persistentvolumeclaims"
	release := &helm.Release{Cluster: &kube.Cluster{Interface: client}, Namespace: "drydock", Name: "drydock"}
	return &Plan{request: Request{Release: release}, objects: []helm.Object{object}}
}

func TestAClusterInWhichInstallingWouldStopHalfwayIsRefused(t *testing.T) {
	slow := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "slow"}}
	standard := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{
		Name: "standard", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"},
	}}
	taken := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Name: "other"}}}

	require.NoError(t, planIn(t, "{}", "none", standard).checkCluster(t.Context()))
	require.NoError(t, planIn(t, "{storageClassName: slow}", "none", slow).checkCluster(t.Context()))
	require.NoError(t, planIn(t, "{}", "none", &corev1.PersistentVolume{}).checkCluster(t.Context()))
	for reason, plan := range map[string]*Plan{
		"no default storage class":                                       planIn(t, "{}", "none", slow, taken),
		`no storage class "fast"`:                                        planIn(t, "{storageClassName: fast}", "none", standard),
		"cluster-wide you may not create namespaces":                     planIn(t, "{}", "namespaces", standard),
		"in namespace drydock you may not create persistentvolumeclaims": planIn(t, "{}", "persistentvolumeclaims", standard),
	} {
		err := plan.checkCluster(t.Context())
		require.ErrorContains(t, err, reason)
		require.Equal(t, api.CauseRefused, api.CauseOf(err))
	}
}

func TestOnlyAPullSecretIsCopiedAndOnlyToWhereItIsMissing(t *testing.T) {
	copies := func(secrets ...runtime.Object) ([]*corev1.Secret, error) {
		plan := planIn(t, "{}", "none", secrets...)
		plan.request.Registry, plan.request.Gate.PullSecret = &sidecar.Deployment{Namespace: "images"}, "login"
		err := plan.planSecrets(t.Context())
		return plan.secrets, err
	}
	secret := func(namespace string, kind corev1.SecretType) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "login"}, Type: kind}
	}
	const pull = corev1.SecretTypeDockerConfigJson

	_, err := copies()
	require.ErrorContains(t, err, "kubectl create secret docker-registry login -n images")
	_, err = copies(secret("drydock", corev1.SecretTypeOpaque))
	require.ErrorContains(t, err, "it is no pull secret")
	planned, err := copies(secret("drydock", pull))
	require.NoError(t, err)
	require.Equal(t, []*corev1.Secret{secret("images", pull)}, planned)
	planned, err = copies(secret("drydock", pull), secret("images", pull))
	require.NoError(t, err)
	require.Empty(t, planned)
}

func TestThePullCheckAsksTheRegistryAndPassesOnlyOnceEachImageHasRun(t *testing.T) {
	check := pullCheck{
		like: corev1.PodSpec{ServiceAccountName: "registry", Volumes: []corev1.Volume{{Name: "data"}}},
		containers: []corev1.Container{
			{Name: "drydock", Command: []string{kube.Program}, VolumeMounts: []corev1.VolumeMount{{Name: "data"}}},
			{Name: "temporal", Command: []string{"temporal", "server"}},
		},
	}
	pod := check.job(time.Minute).Spec.Template.Spec
	require.Equal(t, corev1.PullAlways, pod.Containers[0].ImagePullPolicy)
	require.Equal(t, "registry", pod.ServiceAccountName)
	require.Empty(t, pod.Volumes)

	ended := func(code int32) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: "exec format error"}}
	}
	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
	verdict := func(drydock, temporal corev1.ContainerState) error {
		statuses := []corev1.ContainerStatus{{Name: "drydock", State: drydock}, {Name: "temporal", State: temporal}}
		return check.verdict(&corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: statuses}})
	}
	require.NoError(t, verdict(ended(0), ended(0)))
	require.True(t, kube.IsWaiting(verdict(ended(0), waiting("ContainerCreating"))))
	require.ErrorContains(t, verdict(ended(0), waiting("ErrImagePull")), "--temporal-image")
	require.ErrorContains(t, verdict(ended(255), ended(0)), "exec format error")
}
