package install

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
	"github.com/drydock-ops/drydock/kube/helm"
)

// checkCluster refuses an installation that would stop halfway. Helm has already checked the cluster's version.
func (p *Plan) checkCluster(ctx context.Context) error {
	if p.request.Print {
		return nil
	}
	if err := p.checkNamespaces(ctx); err != nil {
		return err
	}
	if err := p.checkPermissions(ctx); err != nil {
		return err
	}
	for _, object := range p.objects {
		if object.GetKind() != "PersistentVolumeClaim" {
			continue
		}
		check := checkStorage
		if object.Exists {
			check = checkClaimChange
		}
		if err := check(ctx, p.request.Release.Cluster, object); err != nil {
			return err
		}
	}
	return nil
}

// checkNamespaces refuses a target whose namespace does not exist, and finds out whether the release's does.
func (p *Plan) checkNamespaces(ctx context.Context) error {
	release, seen := p.request.Release, map[string]bool{"": true}
	for _, object := range p.objects {
		name := object.GetNamespace()
		if seen[name] {
			continue
		}
		seen[name] = true
		_, err := release.Cluster.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		switch {
		case kube.IgnoreNotFound(err) != nil:
			return fmt.Errorf("reading namespace %s: %w", name, err)
		case name == release.Namespace:
			p.namespaceExists = err == nil
		case err != nil:
			return api.Refused("nothing was changed: the values name the namespace %s, which does not exist; "+
				`create it, or remove its target with "targets: {NAME: null}" in a file for --values`, name)
		}
	}
	return nil
}

func (p *Plan) checkPermissions(ctx context.Context) error {
	needed := map[string][]rbacv1.PolicyRule{}
	need := func(namespace, group, resource string, verbs ...string) {
		rule := rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
		needed[namespace] = append(needed[namespace], rule)
	}
	for _, object := range p.objects {
		need(object.GetNamespace(), object.Resource.Group, object.Resource.Resource, "create", "patch")
	}
	need(p.request.Release.Namespace, "", "secrets", "create", "update")
	need(p.request.Release.Namespace, "batch", "jobs", "create", "delete")
	if !p.namespaceExists {
		need("", "", "namespaces", "create")
	}
	if p.gate != nil {
		need(p.gate.Namespace, "batch", "jobs", "create", "delete")
	}
	var problems []string
	for _, namespace := range slices.Sorted(maps.Keys(needed)) {
		denied, err := p.request.Release.Cluster.Denied(ctx, namespace, needed[namespace])
		if err != nil {
			return err
		}
		where := "in namespace " + namespace
		if namespace == "" {
			where = "cluster-wide"
		}
		if len(denied) > 0 {
			slices.Sort(denied)
			problems = append(problems, where+" you may not "+strings.Join(slices.Compact(denied), ", "))
		}
	}
	if len(problems) > 0 {
		return api.Refused("nothing was changed: %s; install as a cluster administrator, or give one the output of --print",
			strings.Join(problems, "; "))
	}
	return nil
}

// checkClaimChange asks the API server, in a dry run, whether an existing PVC can take the values' class and size.
func checkClaimChange(ctx context.Context, cluster *kube.Cluster, claim helm.Object) error {
	patch, err := json.Marshal(map[string]any{"spec": claim.Object["spec"]})
	if err != nil {
		return fmt.Errorf("encoding %s: %w", claim, err)
	}
	dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
	_, err = cluster.CoreV1().PersistentVolumeClaims(claim.GetNamespace()).Patch(ctx, claim.GetName(), types.MergePatchType, patch, dryRun)
	if kube.Rejected(err) {
		return api.Refused("nothing was changed: %s exists, and cannot take the storage class or size of the values; "+
			"give it its own in a file for --values: %.200v", claim, err)
	}
	return err
}

// checkStorage refuses a PVC that no storage class would provision and no volume waits for.
func checkStorage(ctx context.Context, cluster *kube.Cluster, claim helm.Object) error {
	classes, errClasses := cluster.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	volumes, errVolumes := cluster.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err := cmp.Or(errClasses, errVolumes); kube.Rejected(err) {
		return nil // The wait for the worker will show an unbound PVC.
	} else if err != nil {
		return fmt.Errorf("looking for storage for %s: %w", claim, err)
	}
	wanted, named, _ := unstructured.NestedString(claim.Object, "spec", "storageClassName") // The chart writes only text here.
	provisions := func(class storagev1.StorageClass) bool {
		return class.Name == wanted || !named && class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	}
	waits := func(volume corev1.PersistentVolume) bool {
		if ref := volume.Spec.ClaimRef; ref != nil {
			return ref.UID == "" && ref.Namespace == claim.GetNamespace() && ref.Name == claim.GetName()
		}
		return volume.Spec.StorageClassName == wanted
	}
	if slices.ContainsFunc(classes.Items, provisions) || slices.ContainsFunc(volumes.Items, waits) {
		return nil
	}
	lack := "no default storage class"
	if named {
		lack = fmt.Sprintf("no storage class %q", wanted)
	}
	return api.Refused("nothing was changed: %s would get no volume, because the cluster has %s; name one in a file for --values, "+
		"as ledger.volume.storageClass and temporal.bundled.volume.storageClass", claim, lack)
}
