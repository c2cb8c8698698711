package kube

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

// Event describes a Kubernetes Event. Events with the same Name are recorded only once, so a retry adds no duplicate.
type Event struct {
	Name            string
	Subject         corev1.ObjectReference
	Reason, Message string
	Warning         bool
}

// Record creates the Event.
func (c *Cluster) Record(ctx context.Context, e Event) error {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: e.Name, Namespace: cmp.Or(e.Subject.Namespace, metav1.NamespaceDefault)},
		InvolvedObject: e.Subject, Reason: e.Reason, Message: fmt.Sprintf("%.1000s", e.Message), Type: corev1.EventTypeNormal,
		Source: corev1.EventSource{Component: "drydock"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	if e.Warning {
		event.Type = corev1.EventTypeWarning
	}
	switch _, err := c.CoreV1().Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{}); {
	case apierrors.IsNotFound(err):
		return api.Failed("recording an Event: namespace %s is gone", event.Namespace)
	case err != nil && !apierrors.IsAlreadyExists(err):
		return fmt.Errorf("recording an Event: %w", err)
	}
	return nil
}
