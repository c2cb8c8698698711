package kube

import (
	"bytes"
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/internal/executor"
)

// submission is an operation in a fake cluster that gives each object a UID.
type submission struct {
	*Cluster
	t     *testing.T
	scope Scope
}

func newSubmission(t *testing.T) submission {
	client := fake.NewSimpleClientset()
	client.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		object := action.(clienttesting.CreateAction).GetObject().(metav1.Object)
		object.SetUID(types.UID(rand.Text()))
		object.SetGeneration(1)
		return false, nil, nil
	})
	return submission{Cluster: &Cluster{Interface: client}, t: t, scope: Scope{ID: "gc", Target: "demo", Namespace: "ns"}}
}

func (s submission) want() *batchv1.Job {
	return NewJob(s.scope, corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "executor"}}}})
}

func (s submission) submit(input []byte) *batchv1.Job {
	s.t.Helper()
	job, err := s.Submit(s.t.Context(), s.scope, s.want(), input, metav1.OwnerReference{UID: "anchor", Controller: new(true)})
	require.NoError(s.t, err)
	return job
}

func (s submission) verify(job *batchv1.Job) error {
	_, err := s.VerifyJob(s.t.Context(), Leeway{}, s.scope, s.want(), string(job.UID))
	return err
}

// mounted returns the ConfigMaps that a Job mounts as its input.
func (s submission) mounted(job *batchv1.Job) (configs []*corev1.ConfigMap) {
	s.t.Helper()
	for _, source := range job.Spec.Template.Spec.Volumes[0].Projected.Sources {
		config, err := s.CoreV1().ConfigMaps("ns").Get(s.t.Context(), source.ConfigMap.Name, metav1.GetOptions{})
		require.NoError(s.t, err)
		require.True(s.t, *config.Immutable)
		configs = append(configs, config)
	}
	return configs
}

func longInput(letter string) []byte { return bytes.Repeat([]byte(letter), 5<<19) }

func TestAnInputThatFitsHasOneConfigMap(t *testing.T) {
	s := newSubmission(t)
	job := s.submit([]byte("short"))
	require.Equal(t, s.want().Spec, job.Spec)
	require.NoError(t, s.verify(job))
}

func TestEveryPartOfAnInputIsVerified(t *testing.T) {
	for index := range 3 {
		s := newSubmission(t)
		job := s.submit(longInput("a"))
		require.NoError(t, s.verify(job))
		part, configs := s.mounted(job)[index], s.CoreV1().ConfigMaps("ns")

		require.NoError(t, configs.Delete(t.Context(), part.Name, metav1.DeleteOptions{}))
		require.ErrorContains(t, s.verify(job), "the input of Job")
		_, err := configs.Create(t.Context(), part, metav1.CreateOptions{})
		require.NoError(t, err)
		require.ErrorContains(t, s.verify(job), "was replaced")
	}
}

func TestAttemptsWithDifferentInputsDoNotMixTheirParts(t *testing.T) {
	s := newSubmission(t)
	job := s.submit(longInput("a"))
	// This leaves what an attempt leaves if it ends before its last ConfigMap.
	require.NoError(t, s.BatchV1().Jobs("ns").Delete(t.Context(), job.Name, metav1.DeleteOptions{}))
	require.NoError(t, s.CoreV1().ConfigMaps("ns").Delete(t.Context(), s.scope.inputName(), metav1.DeleteOptions{}))

	s.submit(longInput("b"))
	job = s.submit(longInput("c"))

	var input []byte
	for index, config := range s.mounted(job) {
		input = append(input, config.BinaryData[executor.PartFile(index)]...)
	}
	require.True(t, bytes.Equal(longInput("b"), input))
	require.NoError(t, s.verify(job))
}
