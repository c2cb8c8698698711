package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/kube"
)

// checkTemplate rejects settings that could make the Job start early or run twice, and settings that Drydock would
// silently override.
func (c Config) checkTemplate() error {
	if err := errors.Join(checkMetadata(c.Template.ObjectMeta), checkSpec(&c.Template.Spec)); err != nil {
		return err
	}
	for _, volume := range c.Template.Spec.Volumes {
		if err := c.checkVolume(volume); err != nil {
			return fmt.Errorf("volume %s: %w", volume.Name, err)
		}
	}
	for _, container := range kube.Containers(&c.Template.Spec) {
		if err := c.checkContainer(container); err != nil {
			return fmt.Errorf("container %q: %w", container.Name, err)
		}
	}
	return nil
}

func checkMetadata(meta metav1.ObjectMeta) error {
	if !equality.Semantic.DeepEqual(meta, metav1.ObjectMeta{Labels: meta.Labels, Annotations: meta.Annotations}) {
		return errors.New("metadata may have only labels and annotations")
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(meta.Labels)), slices.Sorted(maps.Keys(meta.Annotations))) {
		if strings.HasPrefix(key, "drydock.io/") {
			return fmt.Errorf("metadata: %s is reserved for Drydock; use a key outside drydock.io/", key)
		}
	}
	return nil
}

func checkSpec(spec *corev1.PodSpec) error {
	on := func(flag *bool) bool { return flag != nil && *flag }
	security := spec.SecurityContext
	switch {
	case len(spec.Containers) == 0:
		return errors.New("spec.containers is empty; add the container that does the Job's work")
	case spec.NodeName != "":
		return errors.New("nodeName bypasses the scheduler, so the pod could start before the workloads have stopped; " +
			"use nodeSelector or affinity")
	case spec.RestartPolicy != "" && spec.RestartPolicy != corev1.RestartPolicyNever:
		return fmt.Errorf("restartPolicy %s could run the Job twice; leave it out", spec.RestartPolicy)
	case len(spec.SchedulingGates) > 0:
		return errors.New("schedulingGates: Drydock starts the pod by removing its own scheduling gate, which must be the only one; " +
			"leave them out")
	case len(spec.EphemeralContainers) > 0:
		return errors.New("a pod cannot be created with ephemeralContainers; leave them out")
	case on(spec.AutomountServiceAccountToken):
		return errors.New("automountServiceAccountToken: the Job's pod gets no service-account token; leave the field out")
	case on(spec.EnableServiceLinks):
		return errors.New("enableServiceLinks: the pod gets no variables for Services; use their DNS names")
	case spec.DeprecatedServiceAccount != "":
		return errors.New("serviceAccount is deprecated; use serviceAccountName")
	case security != nil && security.FSGroupChangePolicy != nil && *security.FSGroupChangePolicy != corev1.FSGroupChangeOnRootMismatch:
		return errors.New("fsGroupChangePolicy is always OnRootMismatch; leave it out")
	}
	return nil
}

func (c Config) checkVolume(volume corev1.Volume) error {
	claim := volume.PersistentVolumeClaim
	switch {
	case strings.HasPrefix(volume.Name, "drydock-"):
		return errors.New("names that begin with drydock- are reserved for Drydock; rename the volume")
	case volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, func(p corev1.VolumeProjection) bool {
		return p.ServiceAccountToken != nil
	}):
		return errors.New("the Job's pod gets no service-account token; remove the serviceAccountToken source")
	case claim != nil && !slices.Contains(c.Claims, claim.ClaimName) && len(kube.WritingContainers(&c.Template.Spec, claim.ClaimName)) > 0:
		return fmt.Errorf("the Job would write to PVC %s while other pods still can; add it to claims, or mount it read-only", claim.ClaimName)
	}
	return nil
}

func (c Config) checkContainer(container corev1.Container) error {
	switch {
	case container.Name == "" || container.Image == "":
		return errors.New("every container needs a name and an image")
	case container.RestartPolicy != nil || len(container.RestartPolicyRules) > 0:
		return errors.New("a restartPolicy could run the container twice; leave it out")
	}
	for _, mount := range container.VolumeMounts {
		if strings.HasPrefix(path.Clean(mount.MountPath)+"/", executor.InputDir+"/") {
			return fmt.Errorf("%s is reserved for Drydock; mount volume %s elsewhere", executor.InputDir, mount.Name)
		}
	}
	// Kubernetes expands $(NAME) in commands, arguments, probes, other variables and sub-paths.
	text, err := json.Marshal(container)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(c.Parameters)) {
		if slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }) {
			return fmt.Errorf("%s is both a variable and a parameter; give the parameter a default instead", name)
		}
		if strings.Contains(string(text), "$("+name+")") {
			return fmt.Errorf(`$(%[1]s) would paste a request's text into a command or path; `+
				`read the environment variable instead, as "$%[1]s" in a shell`, name)
		}
	}
	return nil
}
