package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
)

// These name hidden "drydock executor" commands. All but the last two do a Job's work, and take the directory of the mounted
// volume as their argument.
const (
	ExecutorRestore = "postgres-restore"
	ExecutorCheck   = "postgres-check"
	ExecutorDiscard = "postgres-discard"
	ExecutorStandby = "postgres-standby"
	ExecutorServing = "postgres-serving"
	ExecutorLocate  = "postgres-locate"
	ExecutorBackups = "postgres-backups"
	// An undo has commands of its own, so that an older image fails instead of restoring a backup.
	ExecutorUndo      = "postgres-undo"
	ExecutorUndoCheck = "postgres-undo-check"
	ExecutorArchived  = "postgres-archived"
	// CommandInstall copies the drydock program to the given path, and CommandHost runs a temporary repository host.
	CommandInstall = "postgres-install"
	CommandHost    = "postgres-host"
)

var executors = map[task]string{
	taskRestore: ExecutorRestore, taskDrill: ExecutorRestore, taskCheck: ExecutorCheck,
	taskList: ExecutorDiscard, taskDiscard: ExecutorDiscard, taskStandby: ExecutorStandby, taskServing: ExecutorServing,
	taskLocate: ExecutorLocate, taskArchived: ExecutorArchived, taskBackups: ExecutorBackups,
}

var undoExecutors = map[task]string{taskRestore: ExecutorUndo, taskCheck: ExecutorUndoCheck}

func (s spec) command() string {
	if s.Options.Undo != nil {
		return cmp.Or(undoExecutors[s.Job.Task], executors[s.Job.Task])
	}
	return executors[s.Job.Task]
}

// These are the paths inside the executor's and the repository host's pods.
const (
	program       = "/drydock/tmp/drydock"
	tempDir       = "/drydock/tmp"
	volumeDir     = "/drydock/volume"
	repositoryDir = "/drydock/repository"
	secretDir     = "/drydock/secret"
	tlsDir        = "/drydock/tls"
)

// job builds the executor's pod and its input, which all PostgreSQL operations do in the same way.
type job struct {
	spec
	env activities.Env
	op  *activities.Operation
}

// Executor builds a pod that runs the database's image, as the database's user.
func (j *job) Executor(ctx context.Context) (pod corev1.PodTemplateSpec, facts []kube.Fact, err error) {
	l, err := readLayout(ctx, j.env.Cluster, j.Config, j.Options.Drill)
	if err != nil {
		return pod, nil, err
	}
	if l.directory != j.Options.Directory || l.claim != j.Options.Claim {
		return pod, nil, api.Refused("StatefulSet %s changed during the operation: its data was in %s on PVC %s, "+
			"and is now in %s on PVC %s; start the operation again", l.set.Name, j.Options.Directory, j.Options.Claim, l.directory, l.claim)
	}
	pod.Spec = j.pod(l, j.Job.Node, j.command(), volumeDir)
	mount(&pod.Spec, "data", j.dataVolume(), volumeDir, j.Job.Claim != "" && j.op.Plan.ReadOnly)
	for i, claim := range j.Job.OtherClaims {
		mount(&pod.Spec, fmt.Sprint("claim-", i), claimVolume(claim), path.Join(otherClaimsDir, claim), j.op.Plan.ReadOnly)
	}
	for i, claim := range j.Job.PeerClaims {
		mount(&pod.Spec, fmt.Sprint("peer-", i), claimVolume(claim), path.Join(otherClaimsDir, claim), true)
	}
	if j.Job.Task.readsBackups() {
		j.mountBackups(&pod.Spec)
	}
	if j.Job.Claim == "" {
		j.takeBackupsLevel(&pod.Spec)
	}
	return pod, []kube.Fact{kube.Identity("StatefulSet", l.set), {Name: "image", Value: pod.Spec.Containers[0].Image}}, nil
}

// pod returns a pod that runs one of drydock's hidden commands in the database's image. An init container copies the
// drydock program into it.
func (j *job) pod(l layout, node, command string, args ...string) corev1.PodSpec {
	source := l.set.Spec.Template.Spec.DeepCopy()
	temp := []corev1.VolumeMount{{Name: "tmp", MountPath: tempDir}}
	install := kube.ExecutorContainer(j.Image, CommandInstall, program)
	main := kube.ExecutorContainer(cmp.Or(j.Config.Image, l.container.Image), command, args...)
	install.Name, main.Command, main.Env = "install", []string{program}, []corev1.EnvVar{{Name: "TMPDIR", Value: tempDir}}
	for _, c := range []*corev1.Container{&install, &main} {
		c.VolumeMounts, c.Resources, c.SecurityContext = slices.Clone(temp), j.Config.Resources, l.container.SecurityContext
	}
	if j.Config.Image == "" {
		main.ImagePullPolicy = l.container.ImagePullPolicy
	}
	pod := corev1.PodSpec{
		InitContainers: []corev1.Container{install}, Containers: []corev1.Container{main},
		Volumes:         []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		SecurityContext: source.SecurityContext, HostUsers: source.HostUsers, Tolerations: source.Tolerations,
		ImagePullSecrets: source.ImagePullSecrets, ServiceAccountName: source.ServiceAccountName,
		// An executor that is told to stop needs this time to remove its working copy.
		TerminationGracePeriodSeconds: new(int64(120)),
	}
	switch {
	case node != "":
		pod.Affinity = kube.OnNode(node)
	case source.Affinity != nil && source.Affinity.NodeAffinity != nil:
		pod.Affinity = &corev1.Affinity{NodeAffinity: source.Affinity.NodeAffinity}
		fallthrough
	default:
		pod.NodeSelector = source.NodeSelector
	}
	return pod
}

// dataVolume returns the Job's PVC or, if it has none, a scratch volume that is deleted along with the pod.
func (j *job) dataVolume() corev1.VolumeSource {
	drill := j.Config.Drill
	switch {
	case j.Job.Claim != "":
		return claimVolume(j.Job.Claim)
	case j.Job.Task == taskDrill && drill.Size != nil:
		meta := j.op.Scope().Meta("")
		meta.Namespace = ""
		return corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{
			ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: drill.StorageClass,
				Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *drill.Size}},
			},
		}}}
	}
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
}

func (j *job) mountBackups(pod *corev1.PodSpec) {
	r, main := j.Backups, &pod.Containers[0]
	switch {
	case r.TemporaryHost:
		mount(pod, "tls", secretVolume(j.hostName()), tlsDir, true)
	case r.Claim != "" && r.Claim == j.Job.Claim:
		// The kubelet cannot set up one PVC as two volumes of a pod, so the data volume is mounted a second time.
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: "data", MountPath: repositoryDir, ReadOnly: true})
	case r.Claim != "":
		mount(pod, "repository", claimVolume(r.Claim), repositoryDir, true)
	}
	pod.Containers[0].Env = append(pod.Containers[0].Env, j.Access.Env...)
	pod.ServiceAccountName = cmp.Or(j.Access.ServiceAccountName, pod.ServiceAccountName)
	if j.Backups.Secret != "" {
		memory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
		mount(pod, "secret", secretVolume(j.Backups.Secret), secretDir, true)
		mount(pod, "pgbackrest", memory, j.Options.Repository.ConfigDir, false)
	}
}

// takeBackupsLevel gives a pod the SELinux level of the workload that writes the repository. It is for pods that mount
// no other PVC: with the database's level, they could not read the repository.
func (j *job) takeBackupsLevel(pod *corev1.PodSpec) {
	if j.BackupsLevel == "" {
		return
	}
	*pod = kube.WithSELinuxLevel(corev1.PodTemplateSpec{Spec: *pod}, j.BackupsLevel).Spec
	pod.SecurityContext.SELinuxOptions.Level = j.BackupsLevel
	for _, container := range kube.Containers(pod) {
		own := container.SecurityContext
		if own != nil && own.SELinuxOptions != nil {
			own.SELinuxOptions.Level = j.BackupsLevel
		}
	}
}

func mount(pod *corev1.PodSpec, name string, source corev1.VolumeSource, at string, readOnly bool) {
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: at, ReadOnly: readOnly})
}

func claimVolume(name string) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

func secretVolume(name string) corev1.VolumeSource {
	return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}
}

// Input also starts the temporary repository host, because no other method is called for a read-only operation once the
// ConfigMap that is to own the host exists.
func (j *job) Input(ctx context.Context) (_ []byte, err error) {
	place := postgres.Place{Claim: j.Job.Claim, Directory: j.Options.Directory, Container: j.Job.Container}
	switch j.Job.Task {
	case taskList, taskDiscard:
		return executor.Pack(postgres.DiscardOptions{Place: place, DryRun: j.Job.Task == taskList, Operations: j.Discard})
	case taskStandby:
		o := j.Job.Standby
		o.Operation, o.Place = j.Job.Parent, place
		return executor.Pack(o)
	case taskServing:
		o := j.Job.Serving
		o.Place = place
		return executor.Pack(o)
	case taskLocate:
		place.Directory = j.LiveDirectory
		return executor.Pack(place)
	}
	o := j.Options
	o.Operation, o.Container, o.Peers = j.op.ID, j.Job.Container, j.Job.Peers
	o.Claim = cmp.Or(j.Job.Claim, o.Claim)
	if !o.Clone {
		o.Standbys = j.Standbys
	}
	if o.Live, err = livePosition(ctx, j.env.Ledger, j.op, j.spec); err != nil {
		return nil, err
	}
	if j.Backups.TemporaryHost {
		if o.Repository.Host, err = j.startHost(ctx); err != nil {
			return nil, err
		}
	}
	return executor.Pack(o)
}

// beside is the target of a Job that runs while the database is up. It never writes to the data directory, so there are
// no writers to stop.
type beside struct{ *job }

func (b beside) Storage(ctx context.Context) ([]kube.Fact, error) {
	if b.Job.Claim == "" {
		return nil, nil
	}
	_, facts, err := b.env.Cluster.ClaimFacts(ctx, b.Config.Namespace, b.Job.Claim)
	return facts, err
}

func (beside) Admission(context.Context) (json.RawMessage, error) { return nil, nil }
func (beside) Close(context.Context) error                        { return nil }
func (beside) Certify(context.Context, bool) error                { return nil }
func (beside) Reopen(context.Context) error                       { return nil }
func (beside) Watches() []kube.Watch                              { return nil }
