package stop

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

const (
	// Label marks the policies, bindings and ConfigMaps that this package makes.
	Label = "drydock.io/stop"
	// FinalizerPrefix and the operation's name form the finalizer that keeps a writer's pod object in the API
	// until its termination has been recorded.
	FinalizerPrefix = "stop.drydock.io/"

	recordKey = "writers.json"
)

// record lists every writer (a pod that must end before the Job starts) that the operation has seen. It is stored in a
// ConfigMap, so that a pod that disappears without terminating is noticed.
type record struct {
	Locks   []string             `json:"locks"`
	Writers map[types.UID]writer `json:"writers"`

	config *corev1.ConfigMap
}

type writer struct {
	Name string `json:"name"`
	Node string `json:"node,omitempty"`
	// Seen is a resourceVersion at which the pod existed. A watch from there replays how it ended.
	Seen       string `json:"seen"`
	Terminated bool   `json:"terminated,omitempty"`
}

func (s Stop) recordName() string { return s.Scope.Name() + "-writers" }

func decodeRecord(config *corev1.ConfigMap) (*record, error) {
	r := &record{config: config}
	if err := json.Unmarshal([]byte(config.Data[recordKey]), r); err != nil || r.Writers == nil {
		return nil, api.Refused("ConfigMap %s/%s should list the pods that the operation has to stop, but its content is not valid",
			config.Namespace, config.Name)
	}
	return r, nil
}

func (s Stop) createRecord(ctx context.Context) error {
	text, err := json.Marshal(record{Locks: s.Set.Locks(), Writers: map[types.UID]writer{}})
	if err != nil {
		return err
	}
	config := &corev1.ConfigMap{ObjectMeta: s.meta(s.recordName()), Data: map[string]string{recordKey: string(text)}}
	_, err = s.Cluster.CoreV1().ConfigMaps(s.Set.Namespace).Create(ctx, config, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating ConfigMap %s/%s: %w", s.Set.Namespace, config.Name, err)
	}
	return nil
}

// record reads the list of writers. It fails once PutBack has begun.
func (s Stop) record(ctx context.Context) (*record, error) {
	config, err := s.Cluster.CoreV1().ConfigMaps(s.Set.Namespace).Get(ctx, s.recordName(), metav1.GetOptions{})
	if err != nil {
		return nil, kube.Found(err, "ConfigMap", s.Set.Namespace+"/"+s.recordName())
	}
	if err := kube.Fence(&config.ObjectMeta, s.Epoch); err != nil {
		return nil, err
	}
	return decodeRecord(config)
}

func (s Stop) save(ctx context.Context, r *record) error {
	text, err := json.Marshal(r)
	if err != nil || string(text) == r.config.Data[recordKey] {
		return err
	}
	r.config.Data[recordKey] = string(text)
	if _, err := s.Cluster.CoreV1().ConfigMaps(s.Set.Namespace).Update(ctx, r.config, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("recording the writers in ConfigMap %s/%s: %w", s.Set.Namespace, s.recordName(), err)
	}
	return nil
}

// closeRecord raises the ConfigMap's epoch (fencing number), so that a late attempt at Certify fails. Otherwise that
// attempt would delete the pods that are coming back.
func (s Stop) closeRecord(ctx context.Context) error {
	configs := s.Cluster.CoreV1().ConfigMaps(s.Set.Namespace)
	return kube.IgnoreNotFound(retryConflicts(func() error {
		config, err := configs.Get(ctx, s.recordName(), metav1.GetOptions{})
		if err != nil || kube.Epoch(config) >= s.RestoreEpoch {
			return err
		}
		if err := kube.Fence(&config.ObjectMeta, s.RestoreEpoch); err != nil {
			return err
		}
		_, err = configs.Update(ctx, config, metav1.UpdateOptions{})
		return err
	}))
}

// checkFree refuses if another operation has stopped any of these workloads or PVCs. The locks in the ledger
// catch most such conflicts, but not one with another installation, or with an operation whose ledger was lost.
func (s Stop) checkFree(ctx context.Context) error {
	configs, err := s.Cluster.CoreV1().ConfigMaps(s.Set.Namespace).List(ctx, metav1.ListOptions{LabelSelector: Label})
	if err != nil {
		return fmt.Errorf("listing the ConfigMaps of namespace %s: %w", s.Set.Namespace, err)
	}
	for i := range configs.Items {
		config := &configs.Items[i]
		other, err := decodeRecord(config)
		if err != nil || (config.Name == s.recordName() && kube.Epoch(config) == s.Epoch) {
			continue
		}
		holder := config.Annotations[kube.AnnotationOperation]
		if s.After.ID != "" && holder == s.After.ID {
			continue
		}
		for _, lock := range s.Set.Locks() {
			if slices.Contains(other.Locks, lock) {
				return api.Refused(`%s is held by operation %s (ConfigMap %s); `+
					`wait for it, or end it with "drydock cancel" or "drydock recover"`,
					lock, holder, config.Name)
			}
		}
	}
	return nil
}
