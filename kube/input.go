package kube

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
)

// An executor's input is in immutable ConfigMaps. The Job names the first by its UID, and that one names the others by
// theirs, under this key. An input that fits in one ConfigMap has no such key.
const partsKey = "parts.v1.json"

// inputPart identifies a ConfigMap that continues an input.
type inputPart struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// createInput creates the ConfigMaps of an input, and returns the first. That one is created last, and the others are
// named after the whole input, so that two attempts with different inputs cannot mix their parts.
func (c *Cluster) createInput(ctx context.Context, scope Scope, input []byte, anchor metav1.OwnerReference) (*corev1.ConfigMap, error) {
	contents, sum := executor.Parts(input), sha256.Sum256(input)
	config := func(name string, index int) *corev1.ConfigMap {
		meta := scope.Meta(name)
		meta.OwnerReferences = []metav1.OwnerReference{anchor}
		return &corev1.ConfigMap{
			ObjectMeta: meta, Immutable: new(true), BinaryData: map[string][]byte{executor.PartFile(index): contents[index]},
		}
	}
	var parts []inputPart
	for index := 1; index < len(contents); index++ {
		stored, err := c.createOwned(ctx, config(fmt.Sprintf("%s-%x-%d", scope.inputName(), sum[:8], index), index))
		if err != nil {
			return nil, err
		}
		parts = append(parts, inputPart{Name: stored.Name, UID: stored.UID})
	}
	first := config(scope.inputName(), 0)
	if parts != nil {
		list, err := json.Marshal(parts)
		if err != nil {
			return nil, err
		}
		first.Data = map[string]string{partsKey: string(list)}
	}
	return c.createOwned(ctx, first)
}

// createOwned creates a ConfigMap of an input, or returns the one that an earlier attempt has created.
func (c *Cluster) createOwned(ctx context.Context, config *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	configs := c.CoreV1().ConfigMaps(config.Namespace)
	stored, err := configs.Create(ctx, config, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		stored, err = configs.Get(ctx, config.Name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("creating the executor's input: %w", err)
	}
	if !OwnedBy(stored, string(config.OwnerReferences[0].UID)) {
		return nil, api.Refused("the input ConfigMap %s/%s already exists, and does not belong to this operation",
			config.Namespace, config.Name)
	}
	return stored, nil
}

// mountParts makes a Job's pod mount the parts that an input's first ConfigMap names, beside that one. It returns them.
func mountParts(job *batchv1.Job, first *corev1.ConfigMap) (parts []inputPart, err error) {
	list, continued := first.Data[partsKey]
	if !continued {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(list), &parts); err != nil {
		return nil, api.Refused("ConfigMap %s/%s does not name the rest of the executor's input: %v", first.Namespace, first.Name, err)
	}
	all := &corev1.ProjectedVolumeSource{}
	for _, part := range append([]inputPart{{Name: first.Name}}, parts...) {
		config := &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: part.Name}}
		all.Sources = append(all.Sources, corev1.VolumeProjection{ConfigMap: config})
	}
	for i, volume := range job.Spec.Template.Spec.Volumes {
		if volume.Name == inputVolume {
			job.Spec.Template.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{Projected: all}
		}
	}
	return parts, nil
}

// verifyInput refuses unless each ConfigMap of a Job's input is the one that was submitted. It adds them to want.
func (c *Cluster) verifyInput(ctx context.Context, scope Scope, job, want *batchv1.Job) error {
	read := func(part inputPart) (*corev1.ConfigMap, error) {
		name := job.Namespace + "/" + job.Name
		config, err := c.CoreV1().ConfigMaps(scope.Namespace).Get(ctx, part.Name, metav1.GetOptions{})
		if err != nil {
			return nil, Found(err, "the input of Job", name)
		}
		if config.UID != part.UID {
			return nil, api.Refused("the input of Job %s was replaced after it was submitted", name)
		}
		return config, nil
	}
	first, err := read(inputPart{Name: scope.inputName(), UID: types.UID(job.Annotations[annotationInput])})
	if err != nil {
		return err
	}
	parts, err := mountParts(want, first)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := read(part); err != nil {
			return err
		}
	}
	return nil
}
