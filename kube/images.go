package kube

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"
)

const pageTimeout = 30 * time.Second

// Images returns every image that a pod runs, that a workload's pod template names, or that a rollback would bring back.
// It maps each image to one object that uses it.
func (c *Cluster) Images(ctx context.Context) (map[string]string, error) {
	images := map[string]string{}
	err := c.eachImageUser(ctx, func(name string, _ metav1.Object, used []string) {
		for _, image := range used {
			images[image] = cmp.Or(images[image], name)
		}
	})
	if err != nil {
		return nil, err
	}
	return images, nil
}

// ImageUsers is like Images, but maps each image to every workload that uses it. A workload stands for all that it owns.
func (c *Cluster) ImageUsers(ctx context.Context) (map[string][]string, error) {
	users, workloads := map[string][]string{}, map[types.UID]string{}
	seen := map[[2]string]bool{}
	err := c.eachImageUser(ctx, func(name string, m metav1.Object, used []string) {
		if owner := metav1.GetControllerOfNoCopy(m); owner != nil {
			name = cmp.Or(workloads[owner.UID], name)
		}
		workloads[m.GetUID()] = name
		for _, image := range used {
			if use := [2]string{image, name}; !seen[use] {
				seen[use], users[image] = true, append(users[image], name)
			}
		}
	})
	return users, err
}

// eachImageUser calls found for each object that can name images, with its kind and name, and possibly more than once.
func (c *Cluster) eachImageUser(ctx context.Context, found func(name string, m metav1.Object, images []string)) error {
	apps, batch := c.AppsV1(), c.BatchV1()
	// Owners come before the objects that they create, so that an image is attributed to the object that a person
	// wrote.
	for _, source := range []struct {
		kind  string
		pages *pager.ListPager
	}{
		{"Deployment", paged(apps.Deployments("").List)},
		{"StatefulSet", paged(apps.StatefulSets("").List)},
		{"DaemonSet", paged(apps.DaemonSets("").List)},
		{"CronJob", paged(batch.CronJobs("").List)},
		{"ReplicaSet", paged(apps.ReplicaSets("").List)},
		{"ControllerRevision", paged(apps.ControllerRevisions("").List)},
		{"Job", paged(batch.Jobs("").List)},
		{"pod", paged(c.CoreV1().Pods("").List)},
	} {
		note := func(object runtime.Object) error {
			m, err := meta.Accessor(object)
			if err != nil {
				return err
			}
			images := slices.DeleteFunc(imagesOf(object), func(image string) bool { return image == "" })
			found(source.kind+" "+m.GetNamespace()+"/"+m.GetName(), m, images)
			return nil
		}
		// If the continue token expires between two pages, the list is read again from the start.
		list := func() error { return source.pages.EachListItem(ctx, metav1.ListOptions{}, note) }
		if err := retry.OnError(retry.DefaultRetry, apierrors.IsResourceExpired, list); err != nil {
			return fmt.Errorf("listing %ss: %w", source.kind, err)
		}
	}
	return nil
}

// paged reads a list 500 objects at a time, and at most one page ahead, so that a large cluster fits in memory.
func paged[List runtime.Object](list func(context.Context, metav1.ListOptions) (List, error)) *pager.ListPager {
	return &pager.ListPager{PageSize: 500, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		return list(ctx, options)
	}}
}

func imagesOf(object runtime.Object) (images []string) {
	spec := &corev1.PodSpec{}
	switch o := object.(type) {
	case *appsv1.Deployment:
		spec = &o.Spec.Template.Spec
	case *appsv1.StatefulSet:
		spec = &o.Spec.Template.Spec
	case *appsv1.DaemonSet:
		spec = &o.Spec.Template.Spec
	case *appsv1.ReplicaSet:
		spec = &o.Spec.Template.Spec
	case *appsv1.ControllerRevision:
		return imagesIn(o.Data.Raw)
	case *batchv1.Job:
		spec = &o.Spec.Template.Spec
	case *batchv1.CronJob:
		spec = &o.Spec.JobTemplate.Spec.Template.Spec
	case *corev1.Pod:
		spec = &o.Spec
		for _, status := range slices.Concat(o.Status.InitContainerStatuses,
			o.Status.ContainerStatuses, o.Status.EphemeralContainerStatuses) {
			images = append(images, status.Image, status.ImageID)
		}
	}
	for _, container := range Containers(spec) {
		images = append(images, container.Image)
	}
	for _, volume := range spec.Volumes {
		if volume.Image != nil {
			images = append(images, volume.Image.Reference)
		}
	}
	return images
}

// imageField matches a container's image, or an image volume's reference, in JSON.
var imageField = regexp.MustCompile(`"(?:image|reference)"\s*:\s*"([^"\\]+)"`)

// imagesIn finds the images in a ControllerRevision's data. Each controller chooses the shape of that data, so the search
// does not depend on where the pod template is.
func imagesIn(data []byte) (images []string) {
	for _, match := range imageField.FindAllSubmatch(data, -1) {
		images = append(images, string(match[1]))
	}
	return images
}
