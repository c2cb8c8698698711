//go:build e2e && faults

package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/e2e/bed"
	"github.com/drydock-ops/drydock/internal/registry/storetest"
)

func TestRegistryBucketKeysAreFoundWhereTheRegistryFindsThem(t *testing.T) {
	t.Parallel()
	for keys, version := range map[bed.Keys]string{bed.KeysInConfig: "2", bed.KeysInEnvFrom: "3", bed.KeysInProfile: "2"} {
		t.Run(string(keys), func(t *testing.T) {
			t.Parallel()
			b := bed.New(t)
			reg := b.Registry(bed.RegistryOptions{Bucket: keys, Version: version, Edit: threeReplicas})
			b.StartWorker(reg.Config(), "registry")
			collectUnderPushes(b, reg)
		})
	}
}

func TestRegistryBucketHasEveryOperation(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Bucket: bed.KeysAsInChart, Version: "2", Edit: threeReplicas})
	b.StartWorker(reg.Config(), "registry")
	bucket, images := reg.Bucket, map[string]storetest.Content{}
	for i, tag := range []string{"newest", "expired", "used"} {
		images[tag] = storetest.Image(tag)
		bucket.Old(time.Duration(48+i)*time.Hour, "app", tag, images[tag])
	}
	b.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: user}, spec: {replicas: 0, selector: {matchLabels: {app: user}},
		template: {metadata: {labels: {app: user}}, spec: {containers: [{name: main, image: "%s/app:used"}]}}}}`, reg.Address))
	require.NoError(t, reg.Push("fresh:v1"))

	t.Log(b.Drydock("registry", "usage", "demo").Expect(0, "2 repositories").Stdout)
	t.Log(b.Drydock("registry", "gc", "demo", "--keep-last", "1", "--dry-run", "--explain", "app:used").Expect(0, "Deployment", "expired").Stdout)
	require.EqualValues(t, 1, collect(b, "--keep-last", "1", "--yes", "--undo-window", "1h").Report.Removed.Tags)
	bucket.Served().Lacks("app", "expired")
	t.Log(b.Drydock("registry", "undo", "demo").Expect(0, "Put back 1 tag").Stdout)
	for tag, image := range images {
		bucket.Served().Pulls("app", tag, image)
	}
	b.Drydock("registry", "check", "demo", "--deep").Expect(0)

	t.Log("a schedule collects what the registry itself has written and then overwritten")
	overwritten := storetest.BlobDir(reg.Digest("fresh:v1").String()) + "/data"
	require.NoError(t, reg.Push("fresh:v1"))
	const request = `{"minAge": "0s", "untaggedAfter": "1s", "judgeByPushes": true, "undoWindow": "0s"}`
	b.Drydock("schedule", "create", "nightly", "--cron", "0 3 1 1 *", "--workflow", "RegistryGC", "--target", "demo", "--request", request).Expect(0)
	b.Eventually(func() error {
		if !bucket.Has(overwritten) {
			return nil
		}
		// A run keeps the image until its last claim has run out. Temporal skips a trigger while a run is going on.
		b.Start("temporal", "schedule", "trigger", "--schedule-id", "drydock/nightly").Wait().Expect(0)
		return errors.New("the overwritten image is still there")
	})
	b.NothingLeft()
	reg.PullAll(t)
}

func TestRegistryBucketCollectionSurvivesKills(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Bucket: bed.KeysAsInChart, Edit: threeReplicas})
	b.StartWorker(reg.Config(), "registry")
	bucket := reg.Bucket
	garbage, wanted := bucket.Garbage("app"), bucket.Garbage("again")

	t.Log("a gate and a replica are killed during a collection, and some garbage is pushed again")
	reached, release := bucket.HoldScan()
	id := b.Begin(api.RegistryGCRequest{Target: "demo", Yes: true})
	reached()
	bucket.Served().Push("again", "wanted", wanted)
	pods := b.Pods("app=registry")
	b.Signal(pods[0].Status.InitContainerStatuses[0], "SIGKILL")
	b.Signal(pods[1].Status.ContainerStatuses[0], "SIGKILL")
	b.Kubectl("delete", "pod", pods[2].Name)
	b.ReadyPods("app=registry", 3)
	b.Eventually(func() error { return reg.Push("app:during") })
	release()
	requireOutcome(b, reg, id, api.OutcomeSucceeded, "")
	bucket.Freed(garbage)
	bucket.Served().Pulls("again", "wanted", wanted)

	t.Log("an exclusive collection holds pushes at every replica, and its executor is killed")
	garbage = bucket.Garbage("other")
	reached, release = bucket.HoldScan()
	id = b.Begin(exclusively)
	reached()
	for _, pod := range b.Pods("app=registry") {
		requireWriteWaits(b, pod.Status.PodIP+":5000")
	}
	reg.PullAll(t)
	awaitRunning(b, id)
	b.Signal(b.Executor(id).Status.ContainerStatuses[0], "SIGKILL")
	requireOutcome(b, reg, id, api.OutcomeFailed, "")
	release()
	requireServing(b, reg)

	b.Eventually(func() error {
		out := b.Drydock("registry", "gc", "demo", "--exclusive", "--yes")
		if out.Status != 0 {
			return errors.New(out.Expect(3, "another collection is running").Stderr)
		}
		return nil
	})
	bucket.Freed(garbage)
	requireServing(b, reg)
}

func TestRegistryBucketIsStoppedAttachedAndDetached(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Bucket: bed.KeysAsInChart, Ungated: true, Edit: func(r *bed.Registry, d *appsv1.Deployment) {
		threeReplicas(r, d)
		d.Spec.Strategy = appsv1.DeploymentStrategy{}
	}})
	reg.PermitStop()
	b.StartWorker(reg.Config(), "registry")
	garbage := reg.Bucket.Garbage("app")
	require.NoError(t, reg.Push("app:v1"))
	before := liveRegistry(b, reg).Spec.Template

	b.Drydock("registry", "gc", "demo").Expect(3, "is configured to use s3://", "without a gate", "--stop")
	require.EqualValues(t, 1, collect(b, "--stop", "--yes").Report.Removed.Manifests)
	reg.Bucket.Freed(garbage)
	requireBack(b, reg, 3)

	for _, format := range []string{"--print", "--print=values"} {
		printed := b.Drydock("registry", "attach", reg.String(), format).Expect(0, "--root=s3://", "key: s3SecretKey")
		require.NotContains(t, printed.Stdout, storetest.AccessKey)
	}
	t.Log(b.Drydock("registry", "attach", reg.String()).Expect(0, "The gate is attached").Stderr)
	b.Drydock("registry", "attach", reg.String()).Expect(0, "already attached")
	b.ReadyPods("app=registry", 3)

	t.Log("the chart's own collector is a writer without a gate")
	job := before.DeepCopy()
	job.Labels, job.Spec.RestartPolicy, job.Spec.Containers[0].Command[1] = nil, corev1.RestartPolicyNever, "garbage-collect"
	b.Apply(fmt.Sprintf("{apiVersion: batch/v1, kind: CronJob, metadata: {name: old-gc}, spec: {schedule: '0 0 29 2 *', jobTemplate: {spec: {template: %s}}}}", asJSON(t, job)))
	b.Drydock("registry", "gc", "demo").Expect(3, "CronJob "+b.Namespace+"/old-gc", "suspend")
	b.Kubectl("delete", "cronjob", "old-gc")
	collect(b)

	b.Drydock("registry", "detach", reg.String()).Expect(0)
	require.Equal(t, before.Spec, liveRegistry(b, reg).Spec.Template.Spec)
	b.ReadyPods("app=registry", 3)
	requireServing(b, reg)
}

func TestRegistryBucketThatIsWrongIsNamedInTheRefusal(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Bucket: bed.KeysAsInChart, Ungated: true})
	b.StartWorker(reg.Config(), "registry")
	reg.Bucket.Garbage("app")
	b.Kubectl("rollout", "pause", "deployment", reg.Name)
	refused := func(texts ...string) {
		t.Helper()
		out := b.Drydock("registry", "gc", "demo", "--dry-run").Expect(3, texts...)
		t.Log(out.Stdout, out.Stderr)
	}
	set := func(variable string) {
		b.Kubectl("set", "env", "deployment", reg.Name, "REGISTRY_STORAGE_S3_"+variable)
	}

	set("BUCKET=missing")
	refused("the bucket missing does not exist")
	set("BUCKET=" + reg.Bucket.Name)
	set("ROOTDIRECTORY=/" + reg.Bucket.Prefix + "/typo")
	refused("/typo is not a registry's root", "there is one at")
	set("ROOTDIRECTORY=/" + reg.Bucket.Prefix)
	b.Kubectl("patch", "secret", "s3", "--patch", `{"stringData": {"s3SecretKey": "mistyped-secret"}}`)
	refused("rejects the secret key")
	set("SECRETKEY=written-in-the-spec")
	refused("REGISTRY_STORAGE_S3_SECRETKEY", "valueFrom.secretKeyRef")
	b.NeverRevealed("mistyped-secret")
	b.NeverRevealed("written-in-the-spec")
}
