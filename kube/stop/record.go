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
	// FinalizerPrefix and the operation's name make the finalizer that holds a writer's pod.
	FinalizerPrefix = "stop.drydock.io/"

	recordKey = "writers.json"
)

// record is a ConfigMap with every writer that the operation has seen, so that none can just vanish.
type record struct {
	Locks   []string             `json:"locks"`
	Writers map[types.UID]writer `json:"writers"`

	config *corev1.ConfigMap
}

type writer struct {
	Name string `json:"name"`
	Node string `json:"node,omitempty"`
	// Seen is a resourceVersion at which the pod was there.
	Seen       string `json:"seen"`
	Terminated bool   `json:"terminated,omitempty"`
}

func (s Stop) recordName() string { return s.Scope.Name() + "-writers" }

func decodeRecord(config *corev1.ConfigMap) (*record, error) {
	r := &record{config: config}
	if err := json.Unmarshal([]byte(config.Data[recordKey]), r); err != nil || r.Writers == nil {
		return nil, api.Refused("ConfigMap %s/%s does not hold an operation's writers", config.Namespace, config.Name)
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

// record refuses once PutBack has begun.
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

// closeRecord shuts out a late Certify, which would delete the pods that come back.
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

// checkFree refuses if another operation has stopped any of the set. The ledger's locks say so too,
// but not of another ledger's operations, nor of a lost one's.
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
		for _, lock := range s.Set.Locks() {
			if slices.Contains(other.Locks, lock) {
				return api.Refused(`%s is held by operation %s (ConfigMap %s); wait for it, or end it with "drydock cancel" or "drydock recover"`,
					lock, config.Annotations[kube.AnnotationOperation], config.Name)
			}
		}
	}
	return nil
}
