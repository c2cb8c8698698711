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

// StatusOf returns a pod's Status, and whether Patroni has written one.
func StatusOf(pod *corev1.Pod) (status Status, ok bool) {
	_ = json.Unmarshal([]byte(pod.Annotations["status"]), &status) // another shape is no member's
	return status, status.APIURL != ""
}

// Member reports whether a running pod is one of Patroni's, and whether it has seen the pause.
func Member(pod *corev1.Pod) (member, paused bool) {
	status, ok := StatusOf(pod)
	return ok && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil, status.Pause
}

// SameScope reports whether Patroni in a pod with the other labels would join the cluster of a member.
// Patroni's own configuration cannot be read from outside. But it puts the labels by which it finds its
// members on its objects too, and the value of one of them is the scope.
func (s State) SameScope(member, other map[string]string) bool {
	shared := maps.Clone(member)
	if s.Configured {
		maps.DeleteFunc(shared, func(key, value string) bool { return s.Labels[key] != value })
	}
	// With Citus, the objects are named after the scope and the group, and no one label has that name.
	if slices.Contains(slices.Collect(maps.Values(shared)), s.Scope) {
		maps.DeleteFunc(shared, func(_, value string) bool { return value != s.Scope })
	}
	return len(shared) > 0 && labels.SelectorFromValidatedSet(shared).Matches(labels.Set(other))
}

// Serves returns nil if one of the pods leads the database of this identity, and all run on a timeline
// that is no older than the given one. Otherwise it says what is missing.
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
			// Patroni 4 renamed the role.
			led = led || status.Role == "master" || status.Role == "primary"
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
