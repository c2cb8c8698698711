package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/starter"
)

// Uninstall ends all operations, pauses the schedules and removes what the workers keep in the cluster. It fails if an operation
// needs a person's decision first. client is nil if Temporal cannot be reached.
func Uninstall(ctx context.Context, config *Config, client *starter.Client, deployment string) error {
	cluster, err := config.connect()
	if err != nil {
		return err
	}
	if client != nil {
		err := cancelAll(ctx, client)
		if api.CauseOf(err) == api.CauseNeedsAttention {
			return err
		} else if err != nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("could not cancel the operations through Temporal; ending them directly in the cluster instead")
		}
		if err := pauseSchedules(ctx, client); err != nil {
			return err
		}
	}
	env := activities.Env{Cluster: cluster, Namespace: os.Getenv("DRYDOCK_NAMESPACE")}
	if err := stopWorkers(ctx, env, deployment); err != nil {
		return err
	}
	all, kinds := config.wire(env)
	var failures []error
	for _, target := range config.Targets() {
		failures = append(failures, endAll(ctx, env, kinds, target))
	}
	for _, p := range all {
		if p.Uninstall != nil {
			failures = append(failures, p.Uninstall(ctx))
		}
	}
	return errors.Join(failures...)
}

// pauseSchedules keeps the schedules, which outlive the release, from running on a later installation's target of the same name.
// That target may lack the rules and limits that they relied on.
func pauseSchedules(ctx context.Context, client *starter.Client) error {
	schedules, err := client.Schedules(ctx)
	for _, schedule := range schedules {
		err = errors.Join(err, client.PauseSchedule(ctx, schedule.Name, true))
	}
	return err
}

// cancelAll lets the workers end their operations, so that the ledger has the results.
func cancelAll(ctx context.Context, client *starter.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		page, err := client.List(ctx, api.ListRequest{Running: true})
		if err != nil || len(page.Items) == 0 {
			return err
		}
		for _, op := range page.Items {
			if op.Attention != nil {
				return fmt.Errorf("operation %s: %w", op.ID, op.Err())
			}
			if err := client.Cancel(ctx, op.ID); err != nil {
				return err
			}
		}
		kube.Sleep(ctx, time.Second)
	}
}

// stopWorkers scales the workers to zero, so that no schedule or member guard starts new work during the
// uninstallation.
func stopWorkers(ctx context.Context, env activities.Env, deployment string) error {
	deployments := env.Cluster.AppsV1().Deployments(env.Namespace)
	zero := []byte(`{"spec":{"replicas":0}}`)
	if _, err := deployments.Patch(ctx, deployment, types.MergePatchType, zero, metav1.PatchOptions{}, "scale"); err != nil {
		return kube.IgnoreNotFound(fmt.Errorf("stopping the workers: %w", err))
	}
	return kube.Until(ctx, 2*time.Minute, func(ctx context.Context) error {
		running, err := workerPods(ctx, env, deployment)
		if err != nil || len(running) == 0 {
			return err
		}
		return cmp.Or(env.Cluster.CheckReporting(ctx, running...), kube.Waiting("a worker is still running"))
	})
}

// workerPods returns the Deployment's pods that have not terminated.
func workerPods(ctx context.Context, env activities.Env, deployment string) ([]corev1.Pod, error) {
	scale, err := env.Cluster.AppsV1().Deployments(env.Namespace).GetScale(ctx, deployment, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("finding the workers: %w", err)
	}
	pods, err := env.Cluster.CoreV1().Pods(env.Namespace).List(ctx, metav1.ListOptions{LabelSelector: scale.Status.Selector})
	if err != nil {
		return nil, fmt.Errorf("finding the workers: %w", err)
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return kube.Terminated(&pod) != nil }), nil
}

// BundledTemporal returns a dialer for the Temporal that the chart runs on loopback in the pod of the workers' Deployment.
func BundledTemporal(config *Config, deployment string) func(context.Context, string) (net.Conn, error) {
	const port = 7233
	return func(ctx context.Context, _ string) (net.Conn, error) {
		cluster, err := config.connect()
		if err != nil {
			return nil, err
		}
		pods, err := workerPods(ctx, activities.Env{Cluster: cluster, Namespace: os.Getenv("DRYDOCK_NAMESPACE")}, deployment)
		if err != nil {
			return nil, err
		}
		if len(pods) == 0 {
			return nil, fmt.Errorf("the Deployment %s has no pod", deployment)
		}
		return cluster.Forward(ctx, &pods[0], port)
	}
}

func endAll(ctx context.Context, env activities.Env, kinds map[string]activities.Kind, target api.Target) error {
	anchors, err := env.Cluster.Anchors(ctx, target.Namespace, target.Name)
	if err != nil {
		return err
	}
	for _, anchor := range anchors {
		if err := activities.EndDirectly(ctx, env, kinds, anchor.Scope(), nil); err != nil {
			return fmt.Errorf(`operation %s: %w; see "drydock recover --direct %s"`, anchor.ID, err, target.Name)
		}
		if err := env.Cluster.DeleteAnchor(ctx, anchor.Scope()); err != nil {
			return err
		}
	}
	pods, err := env.Cluster.HeldPods(ctx, target.Namespace, target.Name)
	for i := range pods {
		err = errors.Join(err, env.Cluster.Release(ctx, &pods[i], kube.Finalizer))
	}
	return err
}
