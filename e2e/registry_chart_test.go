//go:build e2e

package e2e

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/e2e/bed"
)

// likeTwuni gives a registry the settings that are particular to a release of the twuni/docker-registry chart.
func likeTwuni(_ *bed.Registry, d *appsv1.Deployment) {
	spec := &d.Spec.Template.Spec
	c := &spec.Containers[0]
	d.Spec.Strategy = appsv1.DeploymentStrategy{}
	spec.AutomountServiceAccountToken = nil
	spec.SecurityContext.FSGroup, spec.SecurityContext.FSGroupChangePolicy = new(int64(1000)), new(corev1.FSGroupChangeAlways)
	c.Name, c.VolumeMounts[0].MountPath = "docker-registry", "/var/lib/registry/"
	c.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/", Port: intstr.FromInt32(5000)}}}
	c.Env = append(c.Env,
		corev1.EnvVar{Name: "REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY", Value: "/var/lib/registry"},
		corev1.EnvVar{Name: "REGISTRY_HTTP_DEBUG_ADDR", Value: ":5001"},
	)
}

func TestRegistryPrintedValuesGateAChartsDeployment(t *testing.T) {
	t.Parallel()
	b := bed.New(t)
	reg := b.Registry(bed.RegistryOptions{Ungated: true, Edit: likeTwuni})
	printed := b.Drydock("registry", "attach", reg.String(), "--print=values").Expect(0, "may be slow", "may get stuck").Stdout

	var rbac strings.Builder
	for _, line := range regexp.MustCompile(`(?m)^#\| (.*\n)`).FindAllStringSubmatch(printed, -1) {
		rbac.WriteString(line[1])
	}
	b.Apply(rbac.String())
	var values struct {
		PodAnnotations map[string]string
		InitContainers []corev1.Container
		ExtraEnvVars   []corev1.EnvVar
		ExtraVolumes   []corev1.Volume
	}
	require.NoError(t, yaml.UnmarshalStrict([]byte(printed), &values))
	b.Eventually(func() error {
		live := liveRegistry(b, reg)
		template := &live.Spec.Template
		template.Annotations = maps.Clone(values.PodAnnotations)
		template.Spec.InitContainers = values.InitContainers
		template.Spec.Containers[0].Env = append(template.Spec.Containers[0].Env, values.ExtraEnvVars...)
		template.Spec.Volumes = append(template.Spec.Volumes, values.ExtraVolumes...)
		_, err := b.Kube.AppsV1().Deployments(b.Namespace).Update(b.Ctx, live, metav1.UpdateOptions{})
		return err
	})
	b.Drydock("registry", "attach", reg.String()).Expect(0, "already attached")

	b.StartWorker(reg.Config(), "registry")
	reg.Await()
	garbage := reg.Garbage("app:v1")
	collect(b)
	require.False(t, reg.Stores(garbage))
	requireServing(b, reg)
}
