package sidecar

import (
	"context"
	"os"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
)

// A pod that asks for no SELinux level gets a random one from the container runtime, and the API server never learns
// which. The gate has the same level as its pod, so it reports the level whenever it writes to the Lease.

// levelPrefix, followed by a pod's UID, is the key of the Lease annotation that holds that pod's level.
const levelPrefix = "selinux.gate.drydock.io/"

var selinuxLabel = regexp.MustCompile(`^\w+:\w+:\w+:(s\d+:c[\dc,.]+)`)

// OwnSELinuxLevel returns the SELinux level of this process, or "" if it runs without categories.
func OwnSELinuxLevel() string {
	label, _ := os.ReadFile("/proc/self/attr/current") // A kernel without a security module has no label.
	return levelIn(string(label))
}

func levelIn(label string) string {
	if match := selinuxLabel.FindStringSubmatch(label); match != nil {
		return match[1]
	}
	return ""
}

// StoreLevel returns the SELinux level of a pod that writes to the store, as that pod's gate reported it. It returns ""
// if no gate has reported one.
func (d Deployment) StoreLevel(ctx context.Context, location store.Location) (string, error) {
	lease, err := d.Cluster.CoordinationV1().Leases(d.Namespace).Get(ctx, d.ObjectName(), metav1.GetOptions{})
	if err != nil {
		return "", kube.IgnoreNotFound(err)
	}
	writers, err := d.volume(location).Writers(ctx, d.Cluster, "")
	for _, pod := range writers {
		if level := lease.Annotations[levelPrefix+string(pod.UID)]; level != "" {
			return level, nil
		}
	}
	return "", err
}
