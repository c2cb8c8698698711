package postgres

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/drydock-ops/drydock/activities"
	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/ledger"
	"github.com/drydock-ops/drydock/internal/postgres"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/postgres/patroni"
)

// shop is a fake namespace with the StatefulSet "db", which is also the target "db". The target "other" uses the same
// backups.
type shop struct {
	t       *testing.T
	set     *appsv1.StatefulSet
	config  Config
	objects []runtime.Object
	// oldRole is set if the worker may not list StatefulSets.
	oldRole bool
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
}

func newShop(t *testing.T) *shop {
	s := &shop{t: t, set: statefulSet("/pg/main", corev1.VolumeMount{Name: "data", MountPath: "/pg"})}
	s.set.ObjectMeta = named("db")
	s.set.Spec.Template.Labels = map[string]string{"app": "patroni", "cluster-name": "db", "instance": "a"}
	s.config = Config{Namespace: "shop", StatefulSet: "db", Volume: "data", Stanza: "db", Repository: Repository{Claim: "backups"}}
	s.addClaims("data-db-0", "backups")
	return s
}

func (s *shop) add(objects ...runtime.Object) { s.objects = append(s.objects, objects...) }

func (s *shop) addClaims(names ...string) {
	for _, name := range names {
		s.add(&corev1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: name}})
	}
}

func (s *shop) container() *corev1.Container { return &s.set.Spec.Template.Spec.Containers[1] }

func (s *shop) setenv(name, value string) {
	s.container().Env = append(s.container().Env, corev1.EnvVar{Name: name, Value: value})
}

// addPod adds a StatefulSet's pod, which has been running for an hour.
func (s *shop) addPod(set *appsv1.StatefulSet) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(set.Name + "-0"), Spec: *set.Spec.Template.Spec.DeepCopy()}
	pod.Labels, pod.Spec.NodeName = set.Spec.Template.Labels, "node"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
		{
			Name: "postgres", State: corev1.ContainerState{
				Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(time.Now().Add(-time.Hour))},
			},
		},
	}}
	s.add(pod)
	return pod
}

func (s *shop) addMember(set *appsv1.StatefulSet) {
	s.addPod(set).Annotations = map[string]string{"status": `{"api_url": "http://10.0.0.1:8008/patroni"}`}
}

// withPatroni sets the target's patroni.scope, and adds the ConfigMap that Patroni would have written.
func (s *shop) withPatroni() {
	s.config.Patroni = &patroni.Config{Scope: "db"}
	state := &corev1.ConfigMap{ObjectMeta: named("db-config")}
	state.Labels, state.Annotations = map[string]string{"app": "patroni", "cluster-name": "db"}, map[string]string{"config": `{"ttl": 30}`}
	s.add(state)
}

func (s *shop) sibling(name, scope string) *appsv1.StatefulSet {
	other := s.set.DeepCopy()
	other.ObjectMeta = named(name)
	other.Spec.Template.Labels["cluster-name"], other.Spec.Template.Labels["instance"] = scope, name
	return other
}

func (s *shop) kind() *Kind {
	l, err := ledger.OpenSQLite(s.t.Context(), filepath.Join(s.t.TempDir(), "ledger.db"))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { assert.NoError(s.t, l.Close()) })
	client := fake.NewSimpleClientset(append(s.objects, s.set, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}})...)
	client.PrependReactor("list", "statefulsets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return s.oldRole, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no rule"))
	})
	other := s.config
	other.StatefulSet = "other"
	return &Kind{
		Env:     activities.Env{Cluster: &kube.Cluster{Interface: client}, Ledger: l, Image: "drydock"},
		Targets: map[string]Config{"db": s.config, "other": other},
	}
}

var (
	inPlace = api.PostgresRestoreRequest{Target: "db"}
	drill   = api.PostgresRestoreRequest{Target: "db", Drill: true}
	intoDB  = api.PostgresRestoreRequest{Target: "other", Into: "db"}
)

func (s *shop) plan(request api.PostgresRestoreRequest) *job {
	s.t.Helper()
	kind := s.kind()
	snapshot, err := kind.Operations().Plan(s.t.Context(), request)
	require.NoError(s.t, err)
	j := &job{env: kind.Env, op: &activities.Operation{Operation: &ledger.Operation{ID: "op"}, Plan: snapshot}}
	require.NoError(s.t, json.Unmarshal(snapshot.Spec, &j.spec))
	return j
}

func (s *shop) refuses(request api.PostgresRestoreRequest, text string) {
	s.t.Helper()
	_, err := s.kind().Operations().Plan(s.t.Context(), request)
	require.ErrorContains(s.t, err, text)
	require.Equal(s.t, api.CauseRefused, api.CauseOf(err))
}

func ownedBy(apiVersion, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "db", Controller: new(true)}}
}

func TestPostgresRestoreInPlaceUnderAnOperatorIsRefused(t *testing.T) {
	crunchy := ownedBy("postgres-operator.crunchydata.com/v1beta1", "PostgresCluster")
	for name, c := range map[string]struct {
		meta   metav1.ObjectMeta
		secret string
		way    string
	}{
		"Crunchy": {meta: metav1.ObjectMeta{OwnerReferences: crunchy}, way: "pgo restore"},
		"Percona": {
			meta: metav1.ObjectMeta{OwnerReferences: ownedBy("upstream.pgv2.percona.com/v1beta1", "PostgresCluster")}, way: "PerconaPGRestore",
		},
		"Percona on Crunchy": {
			meta: metav1.ObjectMeta{OwnerReferences: crunchy, Labels: map[string]string{"pgv2.percona.com/version": "2.5.0"}},
			way:  "PerconaPGRestore",
		},
		"Zalando as owner":  {meta: metav1.ObjectMeta{OwnerReferences: ownedBy("acid.zalan.do/v1", "postgresql")}, way: "clone section"},
		"Zalando by labels": {meta: metav1.ObjectMeta{Labels: map[string]string{"application": "spilo", "team": ""}}, way: "clone section"},
		"Zalando by Secret": {secret: "postgres.db.credentials.postgresql.acid.zalan.do", way: "clone section"},
		"StackGres":         {meta: metav1.ObjectMeta{OwnerReferences: ownedBy("stackgres.io/v1", "SGCluster")}, way: "initialData.restore"},
		"KubeDB":            {meta: metav1.ObjectMeta{OwnerReferences: ownedBy("kubedb.com/v1alpha2", "Postgres")}, way: "init.archiver"},
		"unknown": {
			meta: metav1.ObjectMeta{OwnerReferences: ownedBy("example.com/v1", "Database")}, way: "controller of Database db (example.com/v1)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.set.Labels, s.set.OwnerReferences = c.meta.Labels, c.meta.OwnerReferences
			s.container().Env = append(s.container().Env, corev1.EnvVar{Name: "PGPASSWORD_SUPERUSER", ValueFrom: &corev1.EnvVarSource{
				SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: c.secret}},
			}})
			s.refuses(inPlace, c.way)
			s.plan(drill)
			require.Contains(t, fmt.Sprint(s.plan(intoDB).Warnings), "is managed by")

			s.addClaims("data-other-0")
			s.add(s.sibling("other", "other"))
			require.Empty(t, s.plan(api.PostgresRestoreRequest{Target: "db", Into: "other"}).Standbys)

			s.config.OperatorPaused = true
			s.plan(inPlace)
		})
	}
}

func TestPostgresRestoreIsNotRefusedForWhatOnlyDeployedTheStatefulSet(t *testing.T) {
	s := newShop(t)
	s.set.Labels = map[string]string{"application": "spilo", "team": "orders", "app.kubernetes.io/managed-by": "Helm"}
	s.set.OwnerReferences = []metav1.OwnerReference{{APIVersion: "app.k8s.io/v1beta1", Kind: "Application", Name: "shop"}}
	require.Empty(t, s.plan(inPlace).Warnings)
}

func TestPostgresOperatorWithoutAStatefulSetIsNamed(t *testing.T) {
	s := newShop(t)
	s.addPod(s.set).OwnerReferences = ownedBy("postgresql.cnpg.io/v1", "Cluster")
	s.set.Name = "unrelated"
	s.refuses(inPlace, "CloudNativePG; to restore it, create a Cluster with spec.bootstrap.recovery")
}

func TestPostgresPatroniMembersOutsideTheStatefulSetAreRefused(t *testing.T) {
	for want, arrange := range map[string]func(*shop){
		"pod shop/db-b-0 is a member":       func(s *shop) { s.addMember(s.sibling("db-b", "db")) },
		"StatefulSet shop/db-b is a member": func(s *shop) { s.add(s.sibling("db-b", "db")) },
	} {
		s := newShop(t)
		s.withPatroni()
		s.addMember(s.set)
		arrange(s)
		s.refuses(inPlace, want)
		s.refuses(intoDB, want)
		s.plan(drill)
	}
}

func TestPostgresPatroniMayHaveNeighbours(t *testing.T) {
	s := newShop(t)
	s.withPatroni()
	s.addMember(s.set)
	neighbour, pooler := s.sibling("billing", "billing"), s.sibling("pooler", "db")
	pooler.Spec.Template.Spec.Containers = []corev1.Container{{Name: "pgbouncer"}}
	s.add(neighbour, pooler)
	s.addMember(neighbour)
	s.addPod(pooler)
	require.False(t, s.plan(inPlace).Options.NoPatroniState)

	s.oldRole = true
	s.plan(inPlace)
}

func TestPostgresPatroniWithItsStateElsewhereIsRefused(t *testing.T) {
	for want, arrange := range map[string]func(*shop){
		"sets PATRONI_ETCD3_HOSTS": func(s *shop) { s.setenv("PATRONI_ETCD3_HOSTS", "etcd:2379") },
		"sets PATRONI_CONSUL_HOST": func(s *shop) { s.withPatroni(); s.setenv("PATRONI_CONSUL_HOST", "consul:8500") },
		"sets ETCD_HOST":           func(s *shop) { s.setenv("SCOPE", "db"); s.setenv("ETCD_HOST", "etcd") },
		"runs Patroni": func(s *shop) {
			s.container().Command = []string{"sh", "-c", "prepare; exec /usr/bin/patroni /etc/patroni.yml"}
		},
	} {
		s := newShop(t)
		arrange(s)
		s.refuses(inPlace, want)
		s.plan(drill)
	}
}

func TestPostgresDataDirectoryIsSearchedForPatroniUnlessKubernetesHasItsState(t *testing.T) {
	for name, c := range map[string]struct {
		arrange  func(*shop)
		searched bool
	}{
		"no Patroni":                   {func(s *shop) { s.setenv("ETCD_HOST", "for a sidecar") }, true},
		"a scope with no state":        {func(s *shop) { s.config.Patroni = &patroni.Config{Scope: "db"} }, true},
		"state that no member updates": {func(s *shop) { s.withPatroni(); s.addPod(s.set) }, true},
		"a ConfigMap of that name": {func(s *shop) {
			s.config.Patroni = &patroni.Config{Scope: "db"}
			s.add(&corev1.ConfigMap{ObjectMeta: named("db-config")})
		}, true},
		"state, with the members stopped": {(*shop).withPatroni, false},
		"told to use Kubernetes": {func(s *shop) {
			s.config.Patroni = &patroni.Config{Scope: "db"}
			s.setenv("PATRONI_KUBERNETES_LABELS", "{app: patroni}")
		}, false},
	} {
		s := newShop(t)
		c.arrange(s)
		require.Equal(t, c.searched, s.plan(inPlace).Options.NoPatroniState, name)
	}
}

func TestPostgresExecutorMountsTheClaimsThatWALMayBeOn(t *testing.T) {
	s := newShop(t)
	s.addClaims("wal-db-0", "data-db-1", "wal-db-1", "shared")
	s.addVolume("data-db-0", "a")
	s.addVolume("data-db-1", "a")
	s.set.Spec.VolumeClaimTemplates = append(s.set.Spec.VolumeClaimTemplates, corev1.PersistentVolumeClaim{ObjectMeta: named("wal")})
	s.set.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "shared", VolumeSource: claimVolume("shared")}}
	s.container().VolumeMounts = append(s.container().VolumeMounts,
		corev1.VolumeMount{Name: "wal", MountPath: "/wal/", SubPath: "15"}, corev1.VolumeMount{Name: "shared", MountPath: "/shared"})

	j := s.plan(inPlace)
	require.Equal(t, postgres.Container{DataDirectory: "/pg/main", Mounts: []postgres.Mount{
		{Path: "/pg", Dir: volumeDir}, {Path: "/wal", Dir: "/drydock/claims/wal-db-0/15"}, {Path: "/shared"},
	}}, j.Job.Container)
	pod, _, err := j.Executor(t.Context())
	require.NoError(t, err)
	require.Len(t, kube.WritingContainers(&pod.Spec, "wal-db-0"), 1)
	require.Equal(t, []string{"data-db-1", "wal-db-1"}, j.Job.PeerClaims)

	site, err := s.kind().survey(t.Context(), s.config, false)
	require.NoError(t, err)
	require.Equal(t, []string{"wal-db-1"}, site.place(jobSpec{Task: taskStandby, Claim: "data-db-1"}, j.Backups).OtherClaims)
}

func TestPostgresPodsHaveTheSELinuxOptionsOfTheWorkloadWhoseClaimTheyMount(t *testing.T) {
	own := corev1.SELinuxOptions{Type: "container_t", Level: "s0:c1,c2"}
	for name, set := range map[string]func(*shop){
		"on the pod": func(s *shop) {
			s.set.Spec.Template.Spec.SecurityContext = &corev1.PodSecurityContext{SELinuxOptions: new(own)}
		},
		"on the container": func(s *shop) { s.container().SecurityContext = &corev1.SecurityContext{SELinuxOptions: new(own)} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			set(s)
			requireOptions := func(request api.PostgresRestoreRequest, ofExecutor, ofHost corev1.SELinuxOptions) {
				j := s.plan(request)
				executor, _, err := j.Executor(t.Context())
				require.NoError(t, err)
				l, err := findLayout(s.set, s.config)
				require.NoError(t, err)
				host := j.hostPod(l)
				require.Equal(t, []corev1.SELinuxOptions{ofExecutor, ofHost}, []corev1.SELinuxOptions{
					selinuxOptions(executor.Spec), selinuxOptions(host.Spec),
				})
				require.Contains(t, host.Spec.Volumes, corev1.Volume{Name: "repository", VolumeSource: corev1.VolumeSource{
					PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "backups", ReadOnly: true},
				}})
			}
			requireOptions(inPlace, own, own)

			theirs := corev1.SELinuxOptions{Type: "container_t", Level: "s0:c3,c4"}
			s.add(&corev1.Pod{ObjectMeta: named("repository"), Spec: corev1.PodSpec{
				NodeName: "node", SecurityContext: &corev1.PodSecurityContext{SELinuxOptions: &theirs},
				Volumes:    []corev1.Volume{{Name: "backups", VolumeSource: claimVolume("backups")}},
				Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "backups"}}}},
			}})
			requireOptions(inPlace, own, theirs)
			requireOptions(drill, theirs, theirs)
		})
	}
}

func selinuxOptions(pod corev1.PodSpec) corev1.SELinuxOptions {
	if own := pod.Containers[0].SecurityContext; own != nil {
		return *own.SELinuxOptions
	}
	return *pod.SecurityContext.SELinuxOptions
}
