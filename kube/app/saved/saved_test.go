package saved

import (
	"crypto/rand"
	"encoding/base64"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/fake"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/drydock-ops/drydock/api"
)

func secretOf(uid string, size int) Object {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return Object{Wave: 1, Body: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": uid, "uid": uid, "generation": int64(1<<62 + 1)},
		"data": map[string]any{"key": base64.StdEncoding.EncodeToString(data)},
	}}}
}

func save(t *testing.T, core corev1client.CoreV1Interface, operation string, batches ...[]Object) api.AppSaved {
	deletion := api.AppSaved{Format: Format, Target: "shop", Operation: operation, Namespace: "drydock"}
	for _, objects := range batches {
		batch := NewBatch()
		for _, o := range objects {
			require.NoError(t, batch.Add(o))
		}
		written, err := batch.Write(t.Context(), core, deletion)
		require.NoError(t, err)
		deletion.Batches = append(deletion.Batches, written)
	}
	return deletion
}

func stored(t *testing.T, core corev1client.CoreV1Interface) []corev1.Secret {
	list, err := core.Secrets("drydock").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	return list.Items
}

func TestObjectsAreSplitBelowASecretsLimitAndReadBackExactly(t *testing.T) {
	core := fake.NewClientset().CoreV1()
	first, later := []Object{secretOf("a", 1<<20), secretOf("b", 1<<20)}, secretOf("c", 1)
	deletion := save(t, core, "op", first, []Object{secretOf("a", 1), later})

	for _, secret := range stored(t, core) {
		require.LessOrEqual(t, len(secret.Data[dataKey]), corev1.MaxSecretSize)
	}
	objects, err := Read(t.Context(), core, deletion)
	require.NoError(t, err)
	require.Equal(t, append(first, later), objects)
}

func TestSecretsThatAreGoneOrChangedAreNotRead(t *testing.T) {
	core := fake.NewClientset().CoreV1()
	deletion := save(t, core, "op", []Object{secretOf("a", 1)})
	secret := stored(t, core)[0]
	forged := fake.NewClientset().CoreV1()
	save(t, forged, "op", []Object{secretOf("b", 1)})
	secret.Data = stored(t, forged)[0].Data
	_, err := core.Secrets("drydock").Update(t.Context(), &secret, metav1.UpdateOptions{})
	require.NoError(t, err)

	_, err = Read(t.Context(), core, deletion)
	require.ErrorContains(t, err, "have been changed")
	require.NoError(t, Remove(t.Context(), core, deletion))
	_, err = Read(t.Context(), core, deletion)
	require.ErrorContains(t, err, "is gone")
	deletion.Format++
	_, err = Read(t.Context(), core, deletion)
	require.ErrorContains(t, err, "upgrade drydock")
}

func TestOnlyADeletionsOwnSecretsAreRemoved(t *testing.T) {
	core := fake.NewClientset().CoreV1()
	deletion, other := save(t, core, "op", []Object{secretOf("a", 1)}), save(t, core, "other", []Object{secretOf("b", 1)})
	labelled := newSecret(deletion, "copied-label", nil)
	labelled.Type = corev1.SecretTypeOpaque
	_, err := core.Secrets("drydock").Create(t.Context(), labelled, metav1.CreateOptions{})
	require.NoError(t, err)

	require.NoError(t, Remove(t.Context(), core, deletion))

	require.Len(t, stored(t, core), 2)
	_, err = Read(t.Context(), core, other)
	require.NoError(t, err)
}

// format1 is what a deletion left in the ledger and in the cluster.
type format1 struct {
	Record api.AppSaved            `json:"record"`
	Secret corev1.Secret           `json:"secret"`
	Volume corev1.PersistentVolume `json:"volume"`
}

func readFormat1(t *testing.T) (f format1) {
	text, err := os.ReadFile("testdata/format1.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict(text, &f))
	return f
}

func TestDeletionOfFormat1IsReadAndPurged(t *testing.T) {
	f := readFormat1(t)
	core := fake.NewClientset(&f.Secret, &f.Volume).CoreV1()

	objects, err := Read(t.Context(), core, f.Record)
	require.NoError(t, err)
	require.Len(t, objects, 1)
	require.Equal(t, Object{Wave: 2, Named: true, Body: objects[0].Body}, objects[0])
	require.Equal(t, map[string]any{"colour": "blue"}, objects[0].Body.Object["data"])

	require.Equal(t, f.Record.Operation, Holder(&f.Volume))
	end := EndOf(&f.Volume, f.Record.Operation)
	require.Equal(t, End{Policy: corev1.PersistentVolumeReclaimDelete, Destroys: true, DeleteObject: true}, end)
	require.NoError(t, Lift(t.Context(), core, &f.Volume, end.Policy))
	lifted, err := core.PersistentVolumes().Get(t.Context(), f.Volume.Name, metav1.GetOptions{})
	require.NoError(t, err)
	require.Empty(t, lifted.Labels)
	require.Empty(t, lifted.Annotations)
	require.Equal(t, f.Volume.Spec.ClaimRef, lifted.Spec.ClaimRef)
}

func TestPurgeSparesAVolumeThatIsNotAsItWasHeld(t *testing.T) {
	for reason, change := range map[string]func(*corev1.PersistentVolume){
		"another volume":           func(v *corev1.PersistentVolume) { v.UID = "recreated" },
		"given to another PVC":     func(v *corev1.PersistentVolume) { v.Spec.ClaimRef.UID = "another" },
		"claimRef was removed":     func(v *corev1.PersistentVolume) { v.Spec.ClaimRef = nil },
		"would not have destroyed": func(v *corev1.PersistentVolume) { v.Annotations[markPolicy] = "Retain" },
		"marks have been changed":  func(v *corev1.PersistentVolume) { v.Annotations[markOperation] = "another" },
		"it is marked":             func(v *corev1.PersistentVolume) { v.Annotations["helm.sh/resource-policy"] = "keep" },
	} {
		t.Run(reason, func(t *testing.T) {
			f := readFormat1(t)
			change(&f.Volume)
			end := EndOf(&f.Volume, f.Record.Operation)
			require.Contains(t, end.Spared, reason)
			require.Equal(t, End{Policy: corev1.PersistentVolumeReclaimRetain, Spared: end.Spared}, end)
		})
	}
}

func TestPurgeOnlyPutsBackThePolicyOfAVolumeWhosePVCStayed(t *testing.T) {
	f := readFormat1(t)
	f.Volume.Status.Phase = corev1.VolumeBound

	end := EndOf(&f.Volume, f.Record.Operation)

	require.Equal(t, End{Policy: corev1.PersistentVolumeReclaimDelete, Spared: "its PVC was never deleted"}, end)
}
