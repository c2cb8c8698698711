// Package patroni reads and writes the state that Patroni keeps in Kubernetes, as annotations of
// ConfigMaps or Endpoints that are named after its scope.
package patroni

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// Config names a Patroni cluster.
type Config struct {
	Scope string `json:"scope"`
	// Endpoints is Patroni's kubernetes.use_endpoints.
	Endpoints bool `json:"endpoints,omitempty"`
}

// Cluster is one Patroni cluster.
type Cluster struct {
	Kube      *kube.Cluster
	Namespace string
	Config
}

// Pause is the value of "pause" in the dynamic configuration, or nil if it has none.
type Pause = json.RawMessage

// changes are annotations to set or, where nil, to remove.
type changes map[string]*string

func (c Cluster) get(ctx context.Context, name string) (*metav1.ObjectMeta, error) {
	if c.Endpoints {
		object, err := c.Kube.CoreV1().Endpoints(c.Namespace).Get(ctx, name, metav1.GetOptions{})
		return &object.ObjectMeta, err
	}
	object, err := c.Kube.CoreV1().ConfigMaps(c.Namespace).Get(ctx, name, metav1.GetOptions{})
	return &object.ObjectMeta, err
}

// write changes an object once for each epoch, and leaves alone one that is missing or has a later epoch.
func (c Cluster) write(ctx context.Context, name string, epoch int64, change func(*metav1.ObjectMeta) (changes, error)) error {
	err := retry.OnError(retry.DefaultRetry, apierrors.IsConflict, func() error {
		object, err := c.get(ctx, name)
		if err != nil || kube.Epoch(object) >= epoch {
			return err
		}
		annotations, err := change(object)
		if err != nil {
			return err
		}
		annotations[kube.AnnotationEpoch] = new(fmt.Sprint(epoch))
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": object.ResourceVersion, "annotations": annotations}})
		if err != nil {
			return err
		}
		if c.Endpoints {
			_, err = c.Kube.CoreV1().Endpoints(c.Namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		} else {
			_, err = c.Kube.CoreV1().ConfigMaps(c.Namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		return err
	})
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("changing Patroni's %s/%s: %w", c.Namespace, name, err)
	}
	return nil
}

func (c Cluster) configName() string { return c.Scope + "-config" }

// settings is the dynamic configuration, or nil if the cluster has none yet.
func settings(object *metav1.ObjectMeta) (all map[string]json.RawMessage, err error) {
	if text := object.Annotations["config"]; text != "" && json.Unmarshal([]byte(text), &all) != nil {
		return nil, api.Refused("the config annotation of Patroni's %s/%s is not a JSON object; mend it", object.Namespace, object.Name)
	}
	return all, nil
}

// withPause changes only that one setting. A cluster with no configuration gets none: Patroni would take
// it for the whole, in place of its bootstrap section.
func withPause(object *metav1.ObjectMeta, pause Pause) (changes, error) {
	all, err := settings(object)
	if err != nil || len(all) == 0 || string(all["pause"]) == string(pause) {
		return changes{}, err
	}
	if all["pause"] = pause; pause == nil {
		delete(all, "pause")
	}
	text, err := json.Marshal(all)
	return changes{"config": new(string(text))}, err
}

// State is what Patroni has stored.
type State struct {
	Pause Pause
	// Exists is set if it has the object, and Configured if that has a dynamic configuration.
	Exists, Configured bool
	Scope              string
	// Initialize is the identifier of the database, and Labels are the object's.
	Initialize string
	Labels     map[string]string
}

// Read returns the State. A cluster that has never run has only its Scope.
func (c Cluster) Read(ctx context.Context) (State, error) {
	object, err := c.get(ctx, c.configName())
	if err != nil {
		return State{Scope: c.Scope}, kube.IgnoreNotFound(fmt.Errorf("reading Patroni's %s/%s: %w", c.Namespace, c.configName(), err))
	}
	all, err := settings(object)
	return State{
		Pause: all["pause"], Exists: true, Configured: len(all) > 0,
		Scope: c.Scope, Initialize: object.Annotations["initialize"], Labels: object.Labels,
	}, err
}

// Pause turns failover off.
func (c Cluster) Pause(ctx context.Context, epoch int64) error {
	return c.write(ctx, c.configName(), epoch, func(object *metav1.ObjectMeta) (changes, error) { return withPause(object, Pause("true")) })
}

// Resume is what a stopped cluster starts again with.
type Resume struct {
	Pause Pause
	// Forget drops all that Patroni knows of the database's past: a member that is behind the old leader's
	// position, or is not the synchronous standby, would never lead.
	Forget bool
	// Initialize, if set, replaces the database's identity. The empty string clears it.
	Initialize *string
	// Labels are those of the members' pods, which include all by which Patroni finds its objects.
	Labels map[string]string
}

// Resume writes the pause last, since that object's epoch says that all is done. No member may be running.
func (c Cluster) Resume(ctx context.Context, epoch int64, r Resume) error {
	if r.Forget {
		if err := c.forget(ctx, epoch); err != nil {
			return err
		}
	}
	if r.Initialize != nil && *r.Initialize != "" {
		if err := c.create(ctx, r.Labels); err != nil {
			return err
		}
	}
	return c.write(ctx, c.configName(), epoch, func(object *metav1.ObjectMeta) (changes, error) {
		annotations, err := withPause(object, r.Pause)
		if err != nil {
			return nil, err
		}
		if r.Forget {
			annotations["history"] = nil
		}
		if r.Initialize != nil {
			if annotations["initialize"] = r.Initialize; *r.Initialize == "" {
				annotations["initialize"] = nil
			}
		}
		return annotations, nil
	})
}

func (c Cluster) forget(ctx context.Context, epoch int64) error {
	leader := c.Scope + "-leader"
	if c.Endpoints {
		leader = c.Scope
	}
	for name, keys := range map[string][]string{
		leader:                {"leader", "optime", "slots", "retain_slots", "failsafe"},
		c.Scope + "-sync":     {"leader", "sync_standby", "quorum"},
		c.Scope + "-failover": {"leader", "member", "scheduled_at"},
	} {
		err := c.write(ctx, name, epoch, func(*metav1.ObjectMeta) (changes, error) {
			annotations := changes{}
			for _, key := range keys {
				annotations[key] = nil
			}
			return annotations, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// create makes the configuration's object for a cluster that has never run.
func (c Cluster) create(ctx context.Context, labels map[string]string) error {
	meta := metav1.ObjectMeta{Name: c.configName(), Labels: labels}
	var err error
	if c.Endpoints {
		_, err = c.Kube.CoreV1().Endpoints(c.Namespace).Create(ctx, &corev1.Endpoints{ObjectMeta: meta}, metav1.CreateOptions{}) //nolint:staticcheck // Patroni's choice
	} else {
		_, err = c.Kube.CoreV1().ConfigMaps(c.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
