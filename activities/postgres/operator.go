package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/api"
)

// operator is a controller that decides a database's replica count and members. It would scale the database
// up again in the middle of a restore, and knows nothing of the data that has been swapped in.
type operator struct {
	name string
	// way is how it restores a database.
	way string
}

var (
	percona = operator{"Percona's operator", "create a PerconaPGRestore"}
	zalando = operator{"Zalando's operator", "create the postgresql resource again with a clone section"}
	// operators are by the API group of the resource that owns a workload.
	operators = map[string]operator{
		"postgres-operator.crunchydata.com": {"Crunchy PGO", `run "kubectl pgo restore", or set spec.backups.pgbackrest.restore in the PostgresCluster`},
		"pgv2.percona.com":                  percona,
		"upstream.pgv2.percona.com":         percona,
		"acid.zalan.do":                     zalando,
		"postgresql.cnpg.io":                {"CloudNativePG", "create a Cluster with spec.bootstrap.recovery"},
		"stackgres.io":                      {"StackGres", "create an SGCluster with spec.initialData.restore"},
		"kubedb.com":                        {"KubeDB", "create a Postgres with spec.init.archiver"},
	}
)

// knownOperator recognises an operator by what it leaves on a workload or a pod.
func knownOperator(object metav1.Object) (operator, bool) {
	labels := object.GetLabels()
	managedBy := labels["app.kubernetes.io/managed-by"]
	// Percona's operator is built on Crunchy's, and has used that one's API group for the owner.
	if managedBy == "percona-postgresql-operator" || labels["pgv2.percona.com/version"] != "" {
		return percona, true
	}
	for _, owner := range object.GetOwnerReferences() {
		group, _, _ := strings.Cut(owner.APIVersion, "/")
		if found, ok := operators[group]; ok {
			return found, true
		}
	}
	found, ok := operators[managedBy]
	return found, ok
}

// madeByZalando goes by labels and Secrets, because that operator sets no owner reference by default. Spilo
// is also run without it, and then has neither of these.
func madeByZalando(set *appsv1.StatefulSet) bool {
	if _, team := set.Labels["team"]; team && set.Labels["application"] == "spilo" && set.Labels["app.kubernetes.io/managed-by"] == "" {
		return true
	}
	return slices.ContainsFunc(set.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool {
			return v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil && strings.HasSuffix(v.ValueFrom.SecretKeyRef.Name, ".acid.zalan.do")
		})
	})
}

func operatorOf(set *appsv1.StatefulSet) (operator, bool) {
	if found, ok := knownOperator(set); ok {
		return found, true
	}
	if madeByZalando(set) {
		return zalando, true
	}
	// An owner that is not the controller only has the StatefulSet deleted along with itself.
	if owner := metav1.GetControllerOfNoCopy(set); owner != nil {
		return operator{fmt.Sprintf("the controller of %s %s (%s)", owner.Kind, owner.Name, owner.APIVersion), "use its own restore"}, true
	}
	return operator{}, false
}

// checkOperator refuses a restore in place under an operator, and warns of a restore into such a target.
func checkOperator(set *appsv1.StatefulSet, c Config, clone bool) ([]api.Warning, error) {
	found, managed := operatorOf(set)
	if !managed || c.OperatorPaused {
		return nil, nil
	}
	fact := fmt.Sprintf("StatefulSet %s/%s is managed by %s, which would scale it up again during a restore", set.Namespace, set.Name, found.name)
	if clone {
		return []api.Warning{{Path: set.Name, Message: fact + "; pause it first, or the restore may be stopped"}}, nil
	}
	return nil, api.Refused("%s; to restore in place, %s. If you have paused it, set the target's operatorPaused: true. --drill and --into work as they are", fact, found.way)
}

// withoutStatefulSet explains a target that names the database of an operator that makes no StatefulSet, or returns nil.
func withoutStatefulSet(pods []corev1.Pod, c Config) error {
	for i := range pods {
		pod := &pods[i]
		found, managed := knownOperator(pod)
		if managed && cmp.Or(metav1.GetControllerOfNoCopy(pod), &metav1.OwnerReference{}).Name == c.StatefulSet {
			return api.Refused("%s/%s is no StatefulSet, but a database of %s; to restore it, %s. To copy its pgBackRest backups into a StatefulSet, use --into",
				c.Namespace, c.StatefulSet, found.name, found.way)
		}
	}
	return nil
}
