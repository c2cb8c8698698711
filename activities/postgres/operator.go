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

// operator is a Kubernetes operator that manages a database's StatefulSet. It would scale the database up again in the
// middle of a restore, and would not know that the data has been replaced.
type operator struct {
	name string
	// way tells the user how to restore a database with this operator instead.
	way string
}

var (
	percona = operator{"Percona's operator", "create a PerconaPGRestore"}
	zalando = operator{"Zalando's operator", "create the postgresql resource again with a clone section"}
	// operators is keyed by the API group of the custom resource that owns a workload.
	operators = map[string]operator{
		"postgres-operator.crunchydata.com": {
			"Crunchy PGO", `run "kubectl pgo restore", or set spec.backups.pgbackrest.restore in the PostgresCluster`,
		},
		"pgv2.percona.com":          percona,
		"upstream.pgv2.percona.com": percona,
		"acid.zalan.do":             zalando,
		"postgresql.cnpg.io":        {"CloudNativePG", "create a Cluster with spec.bootstrap.recovery"},
		"stackgres.io":              {"StackGres", "create an SGCluster with spec.initialData.restore"},
		"kubedb.com":                {"KubeDB", "create a Postgres with spec.init.archiver"},
	}
)

// knownOperator recognises an operator by the labels and owner references that it puts on a workload or a pod.
func knownOperator(object metav1.Object) (operator, bool) {
	labels := object.GetLabels()
	managedBy := labels["app.kubernetes.io/managed-by"]
	// Percona's operator is built on Crunchy's, and some versions use Crunchy's API group for the owner, so the labels
	// are checked first.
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

// madeByZalando looks at labels and at the names of Secrets, because Zalando's operator sets no owner reference by
// default. Its image, Spilo, has neither of these when it is run without the operator.
func madeByZalando(set *appsv1.StatefulSet) bool {
	_, team := set.Labels["team"]
	if team && set.Labels["application"] == "spilo" && set.Labels["app.kubernetes.io/managed-by"] == "" {
		return true
	}
	return slices.ContainsFunc(set.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool {
			return v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil && strings.HasSuffix(v.ValueFrom.SecretKeyRef.Name, ".acid.zalan.do")
		})
	})
}

func operatorOf(set *appsv1.StatefulSet) (operator, bool) {
	found, ok := knownOperator(set)
	if ok {
		return found, true
	}
	if madeByZalando(set) {
		return zalando, true
	}
	// Only a controlling owner counts. Any other owner reference merely makes Kubernetes delete the StatefulSet with
	// its owner.
	owner := metav1.GetControllerOfNoCopy(set)
	if owner != nil {
		return operator{
			fmt.Sprintf("the controller of %s %s (%s)", owner.Kind, owner.Name, owner.APIVersion), "use that controller's own way to restore",
		}, true
	}
	return operator{}, false
}

// checkOperator refuses to restore a StatefulSet in place if an operator manages it. A restore into it from another
// target (clone) only gets a warning.
func checkOperator(set *appsv1.StatefulSet, c Config, clone bool) ([]api.Warning, error) {
	found, managed := operatorOf(set)
	if !managed || c.OperatorPaused {
		return nil, nil
	}
	fact := fmt.Sprintf("StatefulSet %s/%s is managed by %s, which would scale it up again during a restore",
		set.Namespace, set.Name, found.name)
	if clone {
		return []api.Warning{{Path: set.Name, Message: fact + "; pause the operator first, or the restore may be stopped"}}, nil
	}
	return nil, api.Refused("%s; to restore in place, %s. If you have paused the operator, set operatorPaused: true in the target. "+
		"--drill and --into work without that", fact, found.way)
}

// withoutStatefulSet returns a refusal if the target's StatefulSet is missing because its operator, such as
// CloudNativePG, manages pods directly. Otherwise it returns nil.
func withoutStatefulSet(pods []corev1.Pod, c Config) error {
	for _, pod := range pods {
		found, managed := knownOperator(&pod)
		if managed && c.StatefulSet != "" && cmp.Or(metav1.GetControllerOfNoCopy(&pod), &metav1.OwnerReference{}).Name == c.StatefulSet {
			return api.Refused("%s/%s is not a StatefulSet, but a database managed by %s; to restore it, %s. "+
				"To test its pgBackRest backups or to copy them --into a StatefulSet, leave out the target's statefulSet",
				c.Namespace, c.StatefulSet, found.name, found.way)
		}
	}
	return nil
}
