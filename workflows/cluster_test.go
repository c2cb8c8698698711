package workflows_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/kube"
)

const namespace = "test"

var (
	pods  = corev1.SchemeGroupVersion.WithResource("pods")
	jobs  = batchv1.SchemeGroupVersion.WithResource("jobs")
	nodes = corev1.SchemeGroupVersion.WithResource("nodes")
)

// cluster plays the API server, the Job controller, the scheduler and the kubelet, as far as the
// protocol relies on them. Everything happens within the request that causes it.
type cluster struct {
	*fake.Clientset
	mu      sync.Mutex
	version int
	// down is how many more requests fail.
	down int
	// reject, if set, gives the API server's error for a request, or nil.
	reject func(clienttesting.Action) error
	// An executor ends by itself once it has been looked at this often, unless it is stuck.
	looks int
	stuck bool
	// silent is set while the kubelet reports nothing.
	silent bool
	// started and living count executors, whatever the API says of them.
	started, living int
	onStart         func(*corev1.Pod)
}

func newCluster() *cluster {
	c := &cluster{Clientset: fake.NewSimpleClientset(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}})}
	c.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.down > 0 {
			c.down--
			return true, nil, errors.New("connection refused")
		}
		if c.reject != nil {
			if err := c.reject(action); err != nil {
				return true, nil, err
			}
		}
		object, err := c.serve(action)
		return true, object, err
	})
	return c
}

func (c *cluster) change(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *cluster) stamp(object metav1.Object) {
	c.version++
	object.SetResourceVersion(strconv.Itoa(c.version))
	if object.GetUID() == "" {
		object.SetUID(types.UID("uid-" + strconv.Itoa(c.version)))
		object.SetGeneration(1)
	}
}

func (c *cluster) serve(action clienttesting.Action) (runtime.Object, error) {
	if action.GetSubresource() == "log" {
		return nil, nil
	}
	switch a := action.(type) {
	case clienttesting.CreateActionImpl:
		c.stamp(a.Object.(metav1.Object))
	case clienttesting.UpdateActionImpl:
		if err := c.checkVersion(a, a.Object.(metav1.Object)); err != nil {
			return nil, err
		}
		c.stamp(a.Object.(metav1.Object))
	case clienttesting.PatchActionImpl:
		return c.patch(a)
	case clienttesting.DeleteActionImpl:
		if a.Resource == pods || a.Resource == jobs {
			c.eachPod(func(pod *corev1.Pod) {
				if pod.Name == a.Name || pod.GenerateName == a.Name+"-" {
					c.deletePod(pod)
				}
			})
		}
		if a.Resource == pods {
			return nil, nil
		}
	case clienttesting.ListActionImpl:
		if a.Resource == pods && c.living > 0 && !c.stuck {
			c.looks--
			if c.looks < 0 {
				c.eachPod(func(pod *corev1.Pod) { c.exit(pod, 0, `{"drydock":1,"freeBytesBefore":1,"freeBytesAfter":2}`) })
			}
		}
	}
	_, object, err := clienttesting.ObjectReaction(c.Tracker())(action)
	return object, err
}

func (c *cluster) checkVersion(action clienttesting.Action, sent metav1.Object) error {
	stored, err := c.Tracker().Get(action.GetResource(), action.GetNamespace(), sent.GetName())
	if err == nil && sent.GetResourceVersion() != "" && stored.(metav1.Object).GetResourceVersion() != sent.GetResourceVersion() {
		return apierrors.NewConflict(action.GetResource().GroupResource(), sent.GetName(), errors.New("modified"))
	}
	return err
}

func (c *cluster) patch(action clienttesting.PatchActionImpl) (runtime.Object, error) {
	var sent metav1.PartialObjectMetadata
	if err := json.Unmarshal(action.Patch, &sent); err != nil {
		return nil, err
	}
	sent.Name = action.Name
	if err := c.checkVersion(action, &sent); err != nil {
		return nil, err
	}
	_, object, err := clienttesting.ObjectReaction(c.Tracker())(action)
	job, ok := object.(*batchv1.Job)
	if ok && err == nil {
		job.Generation++
		err = c.Tracker().Update(jobs, job, namespace)
		c.addPod(job)
	}
	c.eachPod(func(*corev1.Pod) {})
	return object, err
}

func (c *cluster) addPod(job *batchv1.Job) {
	pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.GenerateName, pod.Name = namespace, job.Name+"-", fmt.Sprint(job.Name, "-", c.version)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	c.stamp(pod)
	must(c.Tracker().Add(pod))
}

// eachPod edits every pod, and then lets the scheduler, the kubelet and the API server react.
func (c *cluster) eachPod(edit func(*corev1.Pod)) {
	list, err := c.Tracker().List(pods, corev1.SchemeGroupVersion.WithKind("Pod"), namespace)
	must(err)
	for _, pod := range list.(*corev1.PodList).Items {
		before := pod.String()
		edit(&pod)
		if len(pod.Spec.SchedulingGates) == 0 && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil {
			pod.Spec.NodeName = "node"
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
			c.started, c.living, c.looks = c.started+1, c.living+1, 1
			c.onStart(&pod)
		}
		switch {
		case pod.DeletionTimestamp != nil && len(pod.Finalizers) == 0:
			must(c.Tracker().Delete(pods, namespace, pod.Name))
		case pod.String() != before:
			c.stamp(&pod)
			must(c.Tracker().Update(pods, &pod, namespace))
		}
	}
}

func (c *cluster) deletePod(pod *corev1.Pod) {
	if pod.DeletionTimestamp == nil {
		pod.DeletionTimestamp = new(metav1.Now())
	}
	c.exit(pod, 143, "")
}

func running(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil })
}

func (c *cluster) exit(pod *corev1.Pod, code int32, message string) {
	if running(pod) && !c.silent {
		c.living--
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: message},
		}}}
	}
}

func (c *cluster) eachJob(edit func(*batchv1.Job)) {
	list, err := c.Tracker().List(jobs, batchv1.SchemeGroupVersion.WithKind("Job"), namespace)
	must(err)
	for _, job := range list.(*batchv1.JobList).Items {
		edit(&job)
		if job.DeletionTimestamp != nil {
			must(c.Tracker().Delete(jobs, namespace, job.Name))
		} else {
			must(c.Tracker().Update(jobs, &job, namespace))
		}
	}
}

func (c *cluster) silence() {
	c.silent = true
	must(c.Tracker().Update(
		nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.Unix(1, 0)},
		}}}, ""))
}

func (c *cluster) connection() *kube.Cluster { return &kube.Cluster{Interface: c.Clientset} }

func must(err error) {
	if err != nil {
		panic(err)
	}
}
