//go:build e2e && faults

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
	"github.com/drydock-ops/drydock/kube"
)

const lookSelector = "drydock.io/component=look"

func nothingOfALookIsLeft(b *bed.Bed) {
	b.T.Helper()
	b.Eventually(func() error {
		if left := b.Kubectl("get", "jobs,pods", "--selector", lookSelector, "--output", "name"); left != "" {
			return errors.New("still there: " + left)
		}
		return nil
	})
}

// kubeconfigWithRole returns the flag for a user who has one of Kubernetes' own roles, and only in the test's namespace.
func kubeconfigWithRole(b *bed.Bed, role string) string {
	b.T.Helper()
	user := b.Namespace + "-" + role
	b.Kubectl("create", "rolebinding", role, "--clusterrole", role, "--user", user)
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	require.NoError(b.T, err)
	current := config.Contexts[config.CurrentContext]
	current.Namespace, config.AuthInfos[current.AuthInfo].Impersonate = b.Namespace, user
	file := filepath.Join(b.Dir, role+".kubeconfig")
	require.NoError(b.T, clientcmd.WriteToFile(*config, file))
	b.Eventually(func() error {
		if out := b.Start("kubectl", "--kubeconfig", file, "get", "deployments").Wait(); out.Status != 0 {
			return errors.New(out.Stderr)
		}
		return nil
	})
	return "--kubeconfig=" + file
}

func TestRegistryLookReadsAFullVolumeAndRestartsNothing(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	b.Kubectl("label", "namespace", b.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	reg := registryOnSmallVolume(b)
	require.NoError(t, reg.Push("team/app:v1"))
	require.NoError(t, reg.Push("team/app:v1"))
	inRegistry := func(script string) string {
		return b.Kubectl("exec", "deployment/registry", "--container", "registry", "--", "sh", "-c", "cd /var/lib/registry; "+script)
	}
	inRegistry("cat /dev/zero >filler || true")
	const files = "find . -exec stat -c '%n %s %Y %Z' {} +"
	before, pod := inRegistry(files), b.ReadyPods("app=registry", 1)[0]

	usage := bed.Result[api.RegistryUsageReport](b.Drydock("registry", "usage", reg.String(), "--repo", "team/app", "-o", "json").Expect(0))
	require.Equal(t, reg.String(), usage.Target)
	require.Zero(t, usage.Report.Volume.FreeBytes)
	require.Positive(t, usage.Report.Totals.GarbageBytes)
	require.Len(t, usage.Report.Tags, 1)
	require.Equal(t, before, inRegistry(files))

	inRegistry("rm -r " + storetest.BlobDir(reg.Digest("team/app:v1").String()))
	b.Drydock("registry", "check", reg.String(), "--deep").Expect(1, "team/app:v1", "1 broken")
	nothingOfALookIsLeft(b)
	after := b.ReadyPods("app=registry", 1)[0]
	require.Equal(t, pod.UID, after.UID)
	require.Zero(t, after.Status.ContainerStatuses[0].RestartCount)
}

// podlessRegistry is a workload without pods.
func podlessRegistry(kind, name, image string) string {
	size := "replicas: 0"
	if kind == "DaemonSet" {
		size = "minReadySeconds: 0"
	}
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s}
spec:
  %[4]s
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      nodeSelector: {nowhere: "true"}
      containers: [{name: main, image: %[3]q, volumeMounts: [{name: data, mountPath: /var/lib/registry}]}]
      volumes: [{name: data, emptyDir: {}}]`, kind, name, image, size)
}

func TestRegistryLookFindsTheRegistriesAndSaysWhichItWouldRefuse(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	editor := kubeconfigWithRole(b, "edit")
	b.Apply(podlessRegistry("Deployment", "schemas", "localhost/cp-schema-registry:7"))
	b.Drydock("registry", "usage", editor).Expect(3, "no workload in namespace "+b.Namespace)

	b.Apply(podlessRegistry("Deployment", "harbor", "localhost/goharbor/registry-photon:v2") +
		podlessRegistry("StatefulSet", "scratch", "localhost/registry:2") + podlessRegistry("DaemonSet", "mirror", "localhost/registry:3"))
	b.Drydock("registry", "check", editor).Expect(3, "no registry could be read")

	reg := b.Registry(bed.RegistryOptions{Ungated: true})
	reg.Garbage("team/app:v1")
	out := b.Drydock("registry", "usage", editor).Expect(0, "is Harbor", "is a DaemonSet", "/statefulset/scratch",
		"not on a PersistentVolumeClaim", "The store holds", "team/app", "drydock install "+reg.String())
	require.NotContains(t, out.Stderr, "UnhandledError")
	require.Equal(t, 3, strings.Count(out.Stdout, "would refuse it"))
	require.NotContains(t, out.Stdout, "schemas")
	require.NotContains(t, out.Stdout, "ReplicaSet")

	type answer struct {
		Outcome    api.Outcome
		Registries []struct {
			Name, Refusal string
			Result        *api.Result[api.RegistryCheckReport]
		}
	}
	all := bed.JSON[answer](b.Drydock("registry", "check", editor, "-o", "json").Expect(0))
	require.Equal(t, api.OutcomeSucceeded, all.Outcome)
	require.Len(t, all.Registries, 4)
	require.Equal(t, reg.String(), all.Registries[2].Name)
	require.EqualValues(t, 1, all.Registries[2].Result.Report.Tags)

	b.Drydock("registry", "usage", reg.String(), kubeconfigWithRole(b, "view")).Expect(3, "may not create jobs", "pods/exec")
	b.Drydock("registry", "usage", b.Namespace+"/absent").Expect(3, "does not exist")
	b.Drydock("registry", "usage", reg.String(), "--binary", "/bin/sh").Expect(2, "--binary /bin/sh")
	nothingOfALookIsLeft(b)
}

func TestRegistryLookLeavesNothingBehindWhenItIsKilled(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true})
	reg.Garbage("app:v1")

	// No node has room for this pod, so no process in it could end it.
	pending := b.Start("drydock", "registry", "usage", reg.String(), "--requests", "cpu=1000")
	// The second pod runs, and its command never gets as far as sending the program.
	b.Setenv("PATH", filepath.Dir(b.WriteFile("slow/go", "#!/bin/sh\nwhile kill -0 $PPID; do sleep 1; done\n"))+":"+os.Getenv("PATH"))
	require.NoError(t, os.Chmod(filepath.Join(b.Dir, "slow/go"), 0o755))
	b.Setenv("XDG_CACHE_HOME", filepath.Join(b.Dir, "cache"))
	uname := b.WriteFile("uname", "#!/bin/sh\necho s390x\n")
	require.NoError(t, os.Chmod(uname, 0o755))
	// The image needs another shell, because that of busybox always runs its own uname.
	foreign := bed.Image(t, "s390x", uname+"=/usr/bin/uname", "/usr/bin/dash=/usr/bin/sh")
	running := b.Start("drydock", "registry", "usage", reg.String(), "--image", foreign)

	// Both Jobs outlive their first deadline for as long as their commands run.
	b.Eventually(func() error {
		jobs, err := b.Kube.BatchV1().Jobs(b.Namespace).List(b.Ctx, metav1.ListOptions{LabelSelector: lookSelector})
		require.NoError(t, err)
		require.False(t, pending.Ended() || running.Ended(), "%s\n%s", pending.Stderr(), running.Stderr())
		if len(jobs.Items) != 2 {
			return fmt.Errorf("there are %d Jobs", len(jobs.Items))
		}
		for _, job := range jobs.Items {
			if job.Status.Active != 1 || time.Since(job.CreationTimestamp.Time) < 45*time.Second {
				return errors.New(job.Name + " has not outlived its first deadline")
			}
		}
		return nil
	})
	require.Contains(t, pending.Stderr(), "Insufficient cpu")
	for _, pod := range b.Pods(lookSelector) {
		require.True(t, pod.Spec.Volumes[0].PersistentVolumeClaim.ReadOnly)
		if pod.Spec.NodeName != "" {
			write := b.Start("kubectl", "exec", "--namespace", b.Namespace, pod.Name, "--", "touch", "/var/lib/registry/new")
			write.Wait().Expect(1, "Read-only")
		}
	}
	pending.Kill()
	running.Kill()
	nothingOfALookIsLeft(b)
}

func TestRegistryLookOffersAnotherImageIfThereIsNoShell(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	// Every image of the test bed has busybox, so its shell is replaced with a file that cannot be run.
	noShell := b.WriteFile("empty", "") + "=/usr/bin/sh"
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Edit: func(_ *bed.Registry, d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Image = bed.Image(t, "registry", os.Getenv("REGISTRY3")+"=/bin/registry", noShell)
	}})
	reg.Garbage("app:v1")

	b.Drydock("registry", "usage", reg.String()).Expect(3, "has no shell", "add --image")
	b.Drydock("registry", "usage", reg.String(), "--image", bed.Image(t, "busybox"), "--binary", bed.Program(t)).Expect(0, "1 tag")
	own := bed.Image(t, "drydock", bed.Program(t)+"="+kube.Program, noShell)
	b.Drydock("registry", "check", reg.String(), "--image", own).Expect(0, "Checked 1 tag")
	nothingOfALookIsLeft(b)
}

func TestRegistryLookReadsABucketBesideACollection(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Bucket: bed.KeysInConfig})
	reg.Bucket.Garbage("app")
	b.StartWorker(reg.Config(), "registry")

	reached, release := reg.Bucket.HoldScan()
	usage := b.Start("drydock", "registry", "usage", reg.String(), "-o", "json")
	reached()
	require.NotContains(t, b.Kubectl("get", "jobs,pods", "--output", "yaml"), storetest.SecretKey)
	// The pod has the registry's configuration, and yet is no writer without a gate.
	collection := b.Start("drydock", "registry", "gc", "demo", "--yes", "--id", "beside")
	b.Executor("beside")
	release()
	require.EqualValues(t, 1, bed.Result[api.RegistryUsageReport](usage.Wait().Expect(0)).Report.Totals.Tags)
	collection.Wait().Expect(0)

	b.Drydock("registry", "check", reg.String(), "--deep").Expect(0, "Checked 1 tag: 0 broken")
	nothingOfALookIsLeft(b)
}
