// Package saved is the format in which an application's deletion keeps what an undo needs: the objects, in Secrets, and
// marks on the volumes that it holds. It is part of Drydock's implementation and is not meant for other programs.
//
// In format 1, a batch is one gzip stream of JSON lines, each an Object. The stream is cut into immutable Secrets. The
// ledger has the batch's name and checksum, so whoever can write Secrets there still cannot change what an undo creates.
package saved

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/kube"
)

// Format is the version that this package writes.
const Format = 1

const (
	// SecretType is the type of the Secrets that hold saved objects.
	SecretType corev1.SecretType = "drydock.io/saved-objects" //nolint:gosec // This is a type's name.
	// MarkPrefix begins every label and annotation that this package writes.
	MarkPrefix = "undo.drydock.io/"
	// Label is on a deletion's Secrets and held volumes. Selector matches it.
	Label = MarkPrefix + "deletion"

	markApp       = MarkPrefix + "app"
	markOperation = MarkPrefix + "operation"

	dataKey = "objects.jsonl.gz"
	// secretBytes stays below Kubernetes' limit of 1 MiB for a Secret.
	secretBytes = 960 << 10
	// maxBatchBytes protects etcd, whose default quota is 2 GiB.
	maxBatchBytes = 64 << 20
)

// ErrTooLarge means that the objects do not fit in a batch.
var ErrTooLarge = fmt.Errorf("the objects take more than %d MiB when compressed", maxBatchBytes>>20)

// Selector matches the Secrets and the held volumes of one deletion.
func Selector(operation string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: Label + "=" + kube.Name(operation)}
}

// Object is one saved object.
type Object struct {
	// Wave is the wave that was to delete the object, counted from 1.
	Wave int `json:"wave"`
	// Named is set if the request named the object. The others went with an owner, a Namespace, a CRD or a PVC.
	Named bool `json:"named,omitempty"`
	// Body is the whole object as the API server returned it, with its UID, owners, managed fields and status.
	Body *unstructured.Unstructured `json:"body"`
}

// Batch collects objects that are to be saved together.
type Batch struct {
	data    bytes.Buffer
	zip     *gzip.Writer
	objects int
}

// NewBatch returns an empty batch.
func NewBatch() *Batch {
	b := &Batch{}
	b.zip = gzip.NewWriter(&b.data)
	// This salt keeps the checksum from confirming a guess at a saved password.
	b.zip.Comment = rand.Text()
	return b
}

// Len counts the objects that were added.
func (b *Batch) Len() int { return b.objects }

// Add adds an object. It returns ErrTooLarge if the batch has become too large.
func (b *Batch) Add(o Object) error {
	if err := json.NewEncoder(b.zip).Encode(o); err != nil {
		return fmt.Errorf("encoding %s %s: %w", o.Body.GetKind(), o.Body.GetName(), err)
	}
	b.objects++
	if b.data.Len() > maxBatchBytes {
		return ErrTooLarge
	}
	return nil
}

// Write stores the batch in new Secrets, whose names no other attempt uses.
func (b *Batch) Write(ctx context.Context, core corev1client.SecretsGetter, deletion api.AppSaved) (api.AppSavedBatch, error) {
	if err := b.zip.Close(); err != nil {
		return api.AppSavedBatch{}, err
	}
	batch := api.AppSavedBatch{Name: newName(), Objects: b.objects, SHA256: checksum(b.data.Bytes())}
	for part := range slices.Chunk(b.data.Bytes(), secretBytes) {
		secret := newSecret(deletion, secretName(batch, batch.Secrets), part)
		if _, err := core.Secrets(deletion.Namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
			return batch, fmt.Errorf("creating a Secret in namespace %s: %w", deletion.Namespace, err)
		}
		batch.Secrets++
	}
	return batch, nil
}

// Probe asks the API server whether it would accept a deletion's Secret. It stores nothing.
func Probe(ctx context.Context, core corev1client.SecretsGetter, deletion api.AppSaved) error {
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := core.Secrets(deletion.Namespace).Create(ctx, newSecret(deletion, newName(), nil), dryRun)
	return err
}

func newName() string { return "drydock-undo-" + strings.ToLower(rand.Text()[:12]) }

func secretName(batch api.AppSavedBatch, i int) string { return fmt.Sprintf("%s-%d", batch.Name, i) }

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func newSecret(deletion api.AppSaved, name string, data []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{Label: kube.Name(deletion.Operation)},
			// The mark to keep it stops another deletion from taking this Secret with its Namespace.
			Annotations: map[string]string{markApp: deletion.Target, markOperation: deletion.Operation, "helm.sh/resource-policy": "keep"},
		},
		Type: SecretType, Immutable: new(true), Data: map[string][]byte{dataKey: data},
	}
}

// Read returns a deletion's objects in the order in which they were saved, each UID once. A name can occur twice, if a
// controller recreated the object during the deletion. Read needs the verb list on Secrets, and returns a refusal if one
// is missing or was changed.
func Read(ctx context.Context, core corev1client.SecretsGetter, deletion api.AppSaved) (objects []Object, err error) {
	if deletion.Format != Format {
		return nil, api.Refused("deletion %s saved its objects in format %d, and this version reads format %d; upgrade drydock",
			deletion.Operation, deletion.Format, Format)
	}
	list, err := core.Secrets(deletion.Namespace).List(ctx, Selector(deletion.Operation))
	if err != nil {
		return nil, fmt.Errorf("reading the saved objects from the Secrets of namespace %s: %w", deletion.Namespace, err)
	}
	for _, batch := range deletion.Batches {
		data, err := join(list.Items, batch, deletion)
		if err != nil {
			return nil, err
		}
		more, err := decode(data)
		if err != nil {
			return nil, api.Refused("the objects in the Secrets %s/%s-* cannot be decoded", deletion.Namespace, batch.Name)
		}
		objects = append(objects, more...)
	}
	seen := map[types.UID]bool{}
	return slices.DeleteFunc(objects, func(o Object) bool {
		again := seen[o.Body.GetUID()]
		seen[o.Body.GetUID()] = true
		return again
	}), nil
}

func join(secrets []corev1.Secret, batch api.AppSavedBatch, deletion api.AppSaved) (data []byte, err error) {
	for i := range batch.Secrets {
		name := secretName(batch, i)
		at := slices.IndexFunc(secrets, func(s corev1.Secret) bool { return s.Name == name })
		if at < 0 {
			return nil, api.Refused("Secret %s/%s, in which deletion %s saved objects, is gone", deletion.Namespace, name, deletion.Operation)
		}
		data = append(data, secrets[at].Data[dataKey]...)
	}
	if checksum(data) != batch.SHA256 {
		return nil, api.Refused("the Secrets %s/%s-* have been changed since deletion %s saved objects in them",
			deletion.Namespace, batch.Name, deletion.Operation)
	}
	return data, nil
}

// decode's error may quote a saved object, so it must not be shown.
func decode(data []byte) (objects []Object, err error) {
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	for lines := json.NewDecoder(zip); ; {
		var o Object
		switch err := lines.Decode(&o); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		}
		objects = append(objects, o)
	}
}

// Deletions names the app and the ID of each deletion that has Secrets in a namespace.
func Deletions(ctx context.Context, core corev1client.SecretsGetter, namespace string) (deletions []api.AppSaved, err error) {
	list, err := core.Secrets(namespace).List(ctx, metav1.ListOptions{LabelSelector: Label})
	if err != nil {
		return nil, fmt.Errorf("listing the Secrets of namespace %s: %w", namespace, err)
	}
	for _, secret := range list.Items {
		d := api.AppSaved{Target: secret.Annotations[markApp], Operation: secret.Annotations[markOperation], Namespace: namespace}
		if !slices.ContainsFunc(deletions, func(other api.AppSaved) bool { return other.Operation == d.Operation }) {
			deletions = append(deletions, d)
		}
	}
	return deletions, nil
}

// Remove deletes all of a deletion's Secrets, including those of an attempt that was interrupted.
func Remove(ctx context.Context, core corev1client.SecretsGetter, deletion api.AppSaved) error {
	secrets := core.Secrets(deletion.Namespace)
	list, err := secrets.List(ctx, Selector(deletion.Operation))
	if err != nil {
		return fmt.Errorf("listing the Secrets of namespace %s: %w", deletion.Namespace, err)
	}
	for _, secret := range list.Items {
		if secret.Type != SecretType {
			continue
		}
		if err := secrets.Delete(ctx, secret.Name, metav1.DeleteOptions{}); kube.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting Secret %s/%s: %w", deletion.Namespace, secret.Name, err)
		}
	}
	return nil
}
