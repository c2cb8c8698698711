package volume

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/internal/registry/store"
	"github.com/drydock-ops/drydock/kube"
)

func TestWritersOfAPVCAreLivePodsOfItsNamespace(t *testing.T) {
	const claim, mounted = "volumes: [{name: v, persistentVolumeClaim: {claimName: data%s}}], ", "containers: [{volumeMounts: [{name: v}]}]"
	for name, c := range map[string]struct {
		namespace, source, containers string
		writes                        bool
	}{
		"a mount":            {"ns", "", mounted, true},
		"a block device":     {"ns", "", "containers: [{volumeDevices: [{name: v}]}]", true},
		"an init container":  {"ns", "", "initContainers: [{volumeMounts: [{name: v}]}]", true},
		"a debug container":  {"ns", "", "ephemeralContainers: [{volumeMounts: [{name: v}]}]", true},
		"a read-only mount":  {"ns", "", "containers: [{volumeMounts: [{name: v, readOnly: true}]}]", false},
		"a read-only source": {"ns", ", readOnly: true", mounted, false},
		"another PVC":        {"ns", "2", mounted, false},
		"another namespace":  {"elsewhere", "", mounted, false},
	} {
		t.Run(name, func(t *testing.T) {
			meta := metav1.ObjectMeta{Namespace: c.namespace, Name: "x"}
			pod, cron := &corev1.Pod{ObjectMeta: meta}, &batchv1.CronJob{ObjectMeta: meta}
			require.NoError(t, yaml.UnmarshalStrict(fmt.Appendf(nil, "{"+claim+"%s}", c.source, c.containers), &pod.Spec))
			cron.Spec.JobTemplate.Spec.Template.Spec = pod.Spec
			ended, executor, suspended := pod.DeepCopy(), pod.DeepCopy(), cron.DeepCopy()
			ended.Name, ended.DeletionTimestamp = "ended", new(metav1.Now())
			executor.Name, executor.OwnerReferences = "executor", []metav1.OwnerReference{{UID: "job", Controller: new(true)}}
			suspended.Name, suspended.Spec.Suspend = "suspended", new(true)
			cluster := &kube.Cluster{Interface: fake.NewSimpleClientset(pod, ended, executor, cron, suspended)}
			want := map[bool]int{true: 1}[c.writes]

			pods, err := PVC("ns", "data").Writers(t.Context(), cluster, "job")
			require.NoError(t, err)
			require.Len(t, pods, want)
			crons, err := PVC("ns", "data").CronWriters(t.Context(), cluster)
			require.NoError(t, err)
			require.Len(t, crons, want)
		})
	}
}

func TestWritersOfADirectoryAreFoundInAnyNamespace(t *testing.T) {
	host := Volume{Location: store.Location{HostPath: "/srv", Dir: "/images"}, Node: "a"}
	nfs := Volume{Location: store.Location{NFSServer: "nas", NFSPath: "/srv", Dir: "/images"}, Node: "a"}
	const claim = "persistentVolumeClaim: {claimName: data}"
	for name, c := range map[string]struct {
		of                          Volume
		node, source, mount, behind string
		writes                      bool
	}{
		"the same path":               {of: host, node: "a", source: "hostPath: {path: /srv/images/}", writes: true},
		"a parent":                    {of: host, node: "a", source: "hostPath: {path: /}", writes: true},
		"a child":                     {of: host, node: "a", source: "hostPath: {path: /srv/images/docker}", writes: true},
		"a sibling":                   {of: host, node: "a", source: "hostPath: {path: /srv/images2}"},
		"a sibling by subPath":        {of: host, node: "a", source: "hostPath: {path: /srv}", mount: "subPath: logs"},
		"an unknown subPath":          {of: host, node: "a", source: "hostPath: {path: /srv}", mount: "subPathExpr: $(X)", writes: true},
		"a read-only mount":           {of: host, node: "a", source: "hostPath: {path: /srv}", mount: "readOnly: true"},
		"another node":                {of: host, node: "b", source: "hostPath: {path: /srv}"},
		"no node yet":                 {of: host, source: "hostPath: {path: /srv}", writes: true},
		"a local volume":              {of: host, node: "a", source: claim, behind: "local: {path: /srv}", writes: true},
		"an export of that name":      {of: host, node: "a", source: "nfs: {server: nas, path: /srv}"},
		"the export from any node":    {of: nfs, node: "b", source: "nfs: {server: NAS, path: /srv}", writes: true},
		"a read-only export":          {of: nfs, node: "b", source: "nfs: {server: nas, path: /srv, readOnly: true}"},
		"another server":              {of: nfs, node: "b", source: "nfs: {server: other, path: /srv}"},
		"a host path of that name":    {of: nfs, node: "b", source: "hostPath: {path: /srv}"},
		"the export behind a PVC":     {of: nfs, node: "b", source: claim, behind: "nfs: {server: nas, path: /srv/images}", writes: true},
		"another export behind a PVC": {of: nfs, node: "b", source: claim, behind: "nfs: {server: nas, path: /home}"},
	} {
		t.Run(name, func(t *testing.T) {
			meta := metav1.ObjectMeta{Namespace: "elsewhere", Name: "x"}
			pod, cron, bound := &corev1.Pod{ObjectMeta: meta}, &batchv1.CronJob{ObjectMeta: meta}, &corev1.PersistentVolume{}
			require.NoError(t, yaml.UnmarshalStrict(fmt.Appendf(nil,
				"{nodeName: %q, volumes: [{name: v, %s}], containers: [{name: c, volumeMounts: [{name: v, %s}]}]}",
				c.node, c.source, c.mount), &pod.Spec))
			require.NoError(t, yaml.UnmarshalStrict(fmt.Appendf(nil, "{claimRef: {namespace: elsewhere, name: data}, %s}", c.behind), &bound.Spec))
			cron.Spec.JobTemplate.Spec.Template.Spec = pod.Spec
			cluster := &kube.Cluster{Interface: fake.NewSimpleClientset(pod, cron, bound)}

			pods, err := c.of.Writers(t.Context(), cluster, "")
			require.NoError(t, err)
			require.Equal(t, c.writes, len(pods) == 1)
			crons, err := c.of.CronWriters(t.Context(), cluster)
			require.NoError(t, err)
			require.Equal(t, c.writes, len(crons) == 1)
		})
	}
}
