// Package patroni reads and writes the state that Patroni keeps in Kubernetes, as annotations of ConfigMaps or
// Endpoints that are named after its scope. It is part of Drydock's implementation and is not meant for other programs.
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
	// Scope is Patroni's scope, the name of its cluster.
	Scope string `json:"scope"`
	// Endpoints is Patroni's kubernetes.use_endpoints.
	Endpoints bool `json:"endpoints,omitempty"`
}

// Cluster gives access to the state of one Patroni cluster.
type Cluster struct {
	Kube      *kube.Cluster
	Namespace string
	Config
}

// Pause is the value of "pause" in the dynamic configuration, or nil if it has none.
type Pause = json.RawMessage

// changes maps annotations to their new values. A nil value removes the annotation.
type changes map[string]*string

// metadataPatch applies changes, unless the object has been written since it was read.
type metadataPatch struct {
	ResourceVersion string  `json:"resourceVersion"`
	Annotations     changes `json:"annotations"`
}

func (c Cluster) get(ctx context.Context, name string) (*metav1.ObjectMeta, error) {
	if c.Endpoints {
		object, err := c.Kube.CoreV1().Endpoints(c.Namespace).Get(ctx, name, metav1.GetOptions{})
		return &object.ObjectMeta, err
	}
	object, err := c.Kube.CoreV1().ConfigMaps(c.Namespace).Get(ctx, name, metav1.GetOptions{})
	return &object.ObjectMeta, err
}

// write changes an object's annotations and stamps it with the epoch, the operation's fencing number. It skips an
// object that is missing or already has this epoch or a later one, so a repeated or late attempt changes nothing.
func (c Cluster) write(ctx context.Context, name string, epoch int64, change func(*metav1.ObjectMeta) (changes, error)) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := c.get(ctx, name)
		if err != nil || kube.Epoch(object) >= epoch {
			return err
		}
		annotations, err := change(object)
		if err != nil {
			return err
		}
		annotations[kube.AnnotationEpoch] = new(fmt.Sprint(epoch))
		patch, err := json.Marshal(map[string]metadataPatch{"metadata": {object.ResourceVersion, annotations}})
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

// settings returns Patroni's dynamic configuration, or nil if the cluster has none yet. The values stay encoded, so
// that they are written back unchanged.
func settings(object *metav1.ObjectMeta) (all map[string]json.RawMessage, err error) {
	text := object.Annotations["config"]
	if text != "" && json.Unmarshal([]byte(text), &all) != nil {
		return nil, api.Refused("the config annotation of Patroni's %s/%s is not a JSON object; correct it with kubectl edit",
			object.Namespace, object.Name)
	}
	return all, nil
}

// withPause changes only the pause setting. If the cluster has no dynamic configuration yet, none is written, because
// Patroni would use it instead of the bootstrap section of its configuration file.
func withPause(object *metav1.ObjectMeta, pause Pause) (changes, error) {
	all, err := settings(object)
	if err != nil || len(all) == 0 || string(all["pause"]) == string(pause) {
		return changes{}, err
	}
	all["pause"] = pause
	if pause == nil {
		delete(all, "pause")
	}
	text, err := json.Marshal(all)
	return changes{"config": new(string(text))}, err
}

// State is what Patroni has stored.
type State struct {
	Pause Pause
	// Exists is set if the object SCOPE-config exists, and Configured if it holds a dynamic configuration.
	Exists, Configured bool
	Scope              string
	// Initialize is the database's system identifier, and Labels are the labels of SCOPE-config.
	Initialize string
	Labels     map[string]string
}

// Read returns the cluster's State. For a cluster that has never run, only Scope is set.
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

// Resume is the state with which a stopped cluster starts again.
type Resume struct {
	Pause Pause
	// Forget removes what Patroni remembers of the old database. Otherwise the restored member would never become the
	// leader, because it is behind the old leader's WAL position or is not the synchronous standby.
	Forget bool
	// Initialize, if set, replaces the system identifier that Patroni has recorded. The empty string clears it.
	Initialize *string
	// Labels are the labels of the members' pods. They include every label by which Patroni finds its objects.
	Labels map[string]string
}

// Resume prepares a stopped cluster to start again; no member may be running. It writes SCOPE-config last, because the
// epoch on that object marks the whole change as done.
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
			annotations["initialize"] = r.Initialize
			if *r.Initialize == "" {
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

// create creates the object SCOPE-config, which a cluster that has never run does not have.
func (c Cluster) create(ctx context.Context, labels map[string]string) error {
	meta := metav1.ObjectMeta{Name: c.configName(), Labels: labels}
	var err error
	if c.Endpoints {
		endpoints := &corev1.Endpoints{ObjectMeta: meta} //nolint:staticcheck // Patroni uses Endpoints, although they are deprecated.
		_, err = c.Kube.CoreV1().Endpoints(c.Namespace).Create(ctx, endpoints, metav1.CreateOptions{})
	} else {
		_, err = c.Kube.CoreV1().ConfigMaps(c.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
