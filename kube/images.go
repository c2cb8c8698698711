package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
)

const (
	pageSize    = 500
	pageTimeout = 30 * time.Second
)

// Images returns every image that the cluster runs or has a template for, each with one object that names it.
func (c *Cluster) Images(ctx context.Context) (map[string]string, error) {
	images := map[string]string{}
	apps, batch := c.AppsV1(), c.BatchV1()
	// Owners come before what they make, so that an image is blamed on the object that a person wrote.
	for _, source := range []struct {
		kind string
		list lister
	}{
		{"Deployment", listing(apps.Deployments("").List)},
		{"StatefulSet", listing(apps.StatefulSets("").List)},
		{"DaemonSet", listing(apps.DaemonSets("").List)},
		{"CronJob", listing(batch.CronJobs("").List)},
		{"ReplicaSet", listing(apps.ReplicaSets("").List)},
		{"Job", listing(batch.Jobs("").List)},
		{"pod", listing(c.CoreV1().Pods("").List)},
	} {
		note := func(object runtime.Object) error {
			m, err := meta.Accessor(object)
			if err != nil {
				return err
			}
			for _, image := range imagesOf(object) {
				if image != "" && images[image] == "" {
					images[image] = source.kind + " " + m.GetNamespace() + "/" + m.GetName()
				}
			}
			return nil
		}
		// A list whose continuation has expired begins again.
		if err := retry.OnError(retry.DefaultRetry, apierrors.IsResourceExpired, func() error { return source.list.each(ctx, note) }); err != nil {
			return nil, fmt.Errorf("listing %ss: %w", source.kind, err)
		}
	}
	return images, nil
}

type lister func(context.Context, metav1.ListOptions) (runtime.Object, error)

func listing[List runtime.Object](list func(context.Context, metav1.ListOptions) (List, error)) lister {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		return list(ctx, options)
	}
}

// each holds one page at a time.
func (list lister) each(ctx context.Context, visit func(runtime.Object) error) error {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := list(ctx, options)
		if err != nil {
			return err
		}
		if err := meta.EachListItem(page, visit); err != nil {
			return err
		}
		rest, err := meta.ListAccessor(page)
		if err != nil || rest.GetContinue() == "" {
			return err
		}
		options.Continue = rest.GetContinue()
	}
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
	case *batchv1.Job:
		spec = &o.Spec.Template.Spec
	case *batchv1.CronJob:
		spec = &o.Spec.JobTemplate.Spec.Template.Spec
	case *corev1.Pod:
		spec = &o.Spec
		for _, status := range slices.Concat(o.Status.InitContainerStatuses, o.Status.ContainerStatuses, o.Status.EphemeralContainerStatuses) {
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
