//go:build e2e

package bed

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/deploy"
)

// provide creates the registry's storage, sets Dir, and returns the volume for its pod.
func (r *Registry) provide(options RegistryOptions) corev1.VolumeSource {
	r.b.T.Helper()
	if options.Bucket != "" {
		return corev1.VolumeSource{}
	}
	if options.HostPath {
		r.Dir = filepath.Join(r.b.Dir, r.Name+"-host")
		require.NoError(r.b.T, os.Mkdir(r.Dir, 0o777))
		require.NoError(r.b.T, os.Chmod(r.Dir, 0o777))
		return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: r.Dir}}
	}
	claim := r.Name
	if options.StatefulSet {
		claim = "data-" + r.Name + "-0"
	}
	r.Dir = r.b.Claim(claim, func(v *corev1.PersistentVolume) {
		if options.AccessMode != "" {
			v.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{options.AccessMode}
		}
	})
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
}

// asStatefulSet returns a StatefulSet with the Deployment's pods. If their store is on a PVC, that becomes a
// volumeClaimTemplate, which finds the PVC that provide has created.
func asStatefulSet(d *appsv1.Deployment) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{
		ServiceName: d.Name, Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template,
	}}
	if pod := &set.Spec.Template.Spec; pod.Volumes[0].PersistentVolumeClaim != nil {
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Volumes[0].Name},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
			},
		}}
		pod.Volumes = pod.Volumes[1:]
	}
	return set
}

// PermitStop gives the workers what the chart grants for a target with allowStop.
func (r *Registry) PermitStop() {
	r.b.T.Helper()
	rules, err := deploy.StopRules(r.kind, r.Name)
	require.NoError(r.b.T, err)
	r.b.PermitRules(r.b.Namespace, rules)
}
