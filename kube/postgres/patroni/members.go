package patroni

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Status is what a member writes in the status annotation of its pod.
type Status struct {
	APIURL   string `json:"api_url"`
	Pause    bool   `json:"pause"`
	State    string `json:"state"`
	Role     string `json:"role"`
	Timeline uint32 `json:"timeline"`
}

// Leads reports whether the member is the leader. Patroni 4 renamed the role "master" to "primary".
func (s Status) Leads() bool { return s.Role == "master" || s.Role == "primary" }

// StatusOf returns a pod's Status, and whether Patroni has written one.
func StatusOf(pod *corev1.Pod) (status Status, ok bool) {
	_ = json.Unmarshal([]byte(pod.Annotations["status"]), &status) // An annotation in another format is not Patroni's.
	return status, status.APIURL != ""
}

// Member reports whether a pod is a running member of a Patroni cluster, and whether it has noticed that the cluster is
// paused.
func Member(pod *corev1.Pod) (member, paused bool) {
	status, ok := StatusOf(pod)
	return ok && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil, status.Pause
}

// SameScope reports whether a Patroni pod with the labels other would join the cluster of a pod with the labels member.
// Patroni's configuration file cannot be read from outside the pod. However, Patroni copies the labels by which it
// finds its members to its own objects, and one of those labels has the scope as its value.
func (s State) SameScope(member, other map[string]string) bool {
	shared := maps.Clone(member)
	if s.Configured {
		maps.DeleteFunc(shared, func(key, value string) bool { return s.Labels[key] != value })
	}
	// If a label has the scope as its value, that label alone decides. With Citus none has, because the objects are
	// named after both the scope and the group.
	if slices.Contains(slices.Collect(maps.Values(shared)), s.Scope) {
		maps.DeleteFunc(shared, func(_, value string) bool { return value != s.Scope })
	}
	return len(shared) > 0 && labels.SelectorFromValidatedSet(shared).Matches(labels.Set(other))
}

// Serves returns nil if one of the pods is the leader of the database with this system identifier, and all of them run
// on the given timeline or a later one. Otherwise it says what is missing.
func (s State) Serves(pods []corev1.Pod, systemID string, timeline uint32) error {
	err := s.serves(pods, systemID, timeline)
	if err != nil && string(s.Pause) == "true" {
		return fmt.Errorf(`%w, and a paused Patroni starts no server; run "patronictl resume %s"`, err, s.Scope)
	}
	return err
}

func (s State) serves(pods []corev1.Pod, systemID string, timeline uint32) error {
	var led bool
	for i := range pods {
		switch status, ok := StatusOf(&pods[i]); {
		case !ok:
			return fmt.Errorf("pod %s has no status from Patroni", pods[i].Name)
		case status.State != "running":
			return fmt.Errorf("the server in pod %s is in Patroni's state %q", pods[i].Name, status.State)
		case status.Timeline < timeline:
			return fmt.Errorf("the server in pod %s is not on the restored timeline %d", pods[i].Name, timeline)
		default:
			led = led || status.Leads()
		}
	}
	switch {
	case !led:
		return errors.New("none of its pods is Patroni's leader")
	case s.Initialize != systemID:
		return fmt.Errorf("its Patroni runs the database with identifier %q, and the restored one has %s", s.Initialize, systemID)
	}
	return nil
}
