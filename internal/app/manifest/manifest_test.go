package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/drydock-ops/drydock/api"
)

const (
	first      = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	second     = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: \"123\"\n  namespace: shop\n"
	clean      = first + "---\n" + second
	firstJSON  = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"face": "\ud83d\ude00 \/"}}`
	secondJSON = "{\n\t\"apiVersion\": \"apps/v1\", \"kind\": \"Deployment\",\n\t\"metadata\": {\"name\": \"123\", \"namespace\": \"shop\"}\n}"
)

var both = []api.AppRef{
	{APIVersion: "v1", Kind: "ConfigMap", Name: "a"}, {APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "123"},
}

func read(text string) ([]api.AppRef, error) {
	r := Reader{Stdin: strings.NewReader(text)}
	err := r.Read("-")
	return r.Refs, err
}

func TestEveryFormGivesTheSameReferences(t *testing.T) {
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		require.NoError(t, err)
		return text
	}
	item := func(text string) string {
		return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
	}
	for name, text := range map[string]string{
		"clean":                   clean,
		"Helm's":                  "---\n# Source: a\n" + first + "--- # b\n# nothing\n---\n{}\n---\n" + second + "...\n",
		"a directive":             "%YAML 1.2\n---\n" + clean,
		"byte-order marks":        "\ufeff" + first + "\ufeff---\n" + second,
		"UTF-16":                  utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16, big-endian":      utf16(unicode.BigEndian, unicode.UseBOM),
		"a List":                  "apiVersion: v1\nkind: List\nitems:\n" + item(first) + item(second),
		"a typed list":            "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n---\n" + second,
		"JSON values":             firstJSON + secondJSON,
		"a JSON array":            "[" + firstJSON + "," + secondJSON + "]",
		"a JSON List":             `{"items": [` + firstJSON + "," + secondJSON + `], "kind": "List", "apiVersion": "v1"}`,
		"JSON documents":          firstJSON + "\n---\n" + secondJSON,
		"JSON among YAML":         "# both\n" + firstJSON + "\n---\n" + second,
		"flow style":              "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n" + second,
		"flow style with quotes":  `{"apiVersion": v1, kind: ConfigMap, metadata: {name: a}}` + "\n---\n" + second,
		"harmless repeats":        first + "  labels: {a: b}\n  labels: {c: d}\n  name: a\n---\n" + second,
		"anchors":                 "x: &name {name: a}\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  <<: *name\n---\n" + second,
		"a comment on the marker": first + "---# next\n" + second,
		"an aliased item":         "x: &a {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\nkind: List\nitems: [*a]\n---\n" + second,
		"a generated name":        clean + "---\n{apiVersion: batch/v1, kind: Job, metadata: {generateName: hook-}}",
		"a manifest as data":      first + "data:\n  inner: |\n    ---\n    kind: Secret\n---\n" + second,
	} {
		t.Run(name, func(t *testing.T) {
			refs, err := read(text)
			require.NoError(t, err)
			require.Equal(t, both, refs)
		})
	}
}

func TestAnErrorNamesTheFirstLineOfItsDocument(t *testing.T) {
	const unreadable = ": cannot read the document that begins here (its lines are counted from here): "
	for text, message := range map[string]string{
		first + "---\nkind: [\n":                                             ":6" + unreadable + "yaml: line 1: did not find expected",
		first + "---\n" + second + "\tlabels: {}\n":                          ":6" + unreadable + "yaml: line 5: found a tab character",
		first + "---\n" + second + "spec:\n  a: 1\n b: 2\n  c: 3\n":          "did not find expected key",
		first + "data:\n  a: \"open\n  b: c\n":                               "found unexpected end of stream",
		first + "data: {a: b\nmore: c\n":                                     "did not find expected ',' or '}'",
		first + "---\n" + strings.Replace(secondJSON, `"123",`, `"123"`, 1):  ":6: the JSON that begins here is malformed: invalid character",
		first + "---\nreplicas: 3\n":                                         ":6: an object has no kind",
		first + "---\nError: release not found, try again\n":                 ":6: an object has no kind",
		first + "---\njust words\n":                                          ":6: this is not a Kubernetes object",
		"apiVersion: v1\nkind: Pod\n":                                        ":1: a Pod has no name",
		strings.Replace(first, "name: a", "name: ../b", 1):                   `:1: "../b" is not the name of a ConfigMap`,
		strings.Replace(first, ": a\n", ": {{ .Name }}\n", 1):                ":1" + unreadable,
		firstJSON + "\n" + secondJSON[:60]:                                   ":1: the JSON that begins here is malformed",
		first + "# caf\xe9\n":                                                ":5: this is not UTF-8",
		"---\n# a\n" + first + "---\n---\n\n# b\nkind: Pod\n":                ":11: a Pod has no apiVersion",
		first + "...\n" + second:                                             "did not find expected <document start>",
		first + "data: {a: {{ .Value }}}\n":                                  "invalid map key",
		"\x00a\x00:":                                                         ":1: this is not UTF-8",
		"# nothing\n":                                                        " has no Kubernetes object",
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n": ":1: this is a kustomization",
	} {
		t.Run(message, func(t *testing.T) {
			_, err := read(text)
			require.ErrorContains(t, err, message)
			require.ErrorContains(t, err, "standard input")
			require.Equal(t, api.CauseBadInput, api.CauseOf(err))
		})
	}
}

func TestADirectoryIsEnteredOnlyOnRequest(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.YML": first, "._a.yaml": "\x00\x05", "README.md": "words", ".git/c.json": "{", "sub/b.json": secondJSON,
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	var flat Reader
	require.NoError(t, flat.Read(dir))
	require.Equal(t, Reader{Refs: both[:1], Passed: []string{filepath.Join(dir, "sub")}}, flat)
	deep := Reader{Recursive: true}
	require.NoError(t, deep.Read(dir))
	require.Equal(t, both, deep.Refs)
}

func TestRepeatedKeysAreReadAsKubectlReadsThem(t *testing.T) {
	for name, text := range map[string]string{
		"name":                 first + "  name: b\n",
		"namespace":            second + "  namespace: other\n",
		"an empty namespace":   second + "  namespace:\n",
		"metadata":             second + "metadata:\n  name: b\n",
		"the same object":      first + first,
		"a missing marker":     second + first,
		"a merge after a key":  "x: &x {name: b}\n" + first + "  <<: *x\n",
		"a key after a merge":  "x: &x {name: b, namespace: c}\napiVersion: v1\nkind: Pod\nmetadata: {<<: *x, name: a}\n",
		"a list of merges":     "apiVersion: v1\nkind: Pod\nmetadata: {<<: [{name: a}, {name: b, namespace: c}]}\n",
		"two merges":           "apiVersion: v1\nkind: Pod\nmetadata: {<<: {name: a}, <<: {name: b}}\n",
		"in aliased metadata":  "x: &x {name: a, name: b}\napiVersion: v1\nkind: Pod\nmetadata: *x\n",
		"a key in other case":  first + "  Name: b\n",
		"in JSON":              `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "c"}, "metadata": {"name": "x", "name": "b"}}`,
		"a mark that is lost":  first + "  annotations: {helm.sh/resource-policy: keep}\n  annotations: {a: b}\n",
		"a mark that is added": first + "  annotations: {a: b}\n  annotations: {helm.sh/resource-policy: keep}\n",
	} {
		t.Run(name, func(t *testing.T) {
			var o unstructured.Unstructured
			require.NoError(t, yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text)).Decode(&o))
			refs, err := read(text)
			require.NoError(t, err)
			require.Equal(t, []api.AppRef{{
				APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(),
				Keep: o.GetAnnotations()["helm.sh/resource-policy"] == "keep",
			}}, refs)
		})
	}
}

func TestAnObjectThatIsNotReadGetsAWarning(t *testing.T) {
	r := Reader{Stdin: strings.NewReader(first + second + "---\n{apiVersion: batch/v1, kind: Job, metadata: {generateName: hook-}}")}
	require.NoError(t, r.Read("-"))
	require.Len(t, r.Warnings, 2)
	require.Contains(t, r.Warnings[0], "standard input:1: kind is repeated")
	require.Contains(t, r.Warnings[1], "standard input:11: this object is left out")
}

func TestANameIsNeverRespelt(t *testing.T) {
	named := func(name string) string { return strings.Replace(first, "name: a", "name: "+name, 1) }
	for _, name := range []string{"123", "1.10", "010", "1e3", "no", "true"} {
		_, err := read(named(name))
		require.ErrorContains(t, err, ":1: an object's name is not a string; put the value in quotes")
		_, err = read(first + "  namespace: " + name)
		require.ErrorContains(t, err, "namespace is not a string")
		refs, err := read(named(`"` + name + `"`))
		require.NoError(t, err)
		require.Equal(t, name, refs[0].Name)
	}
	refs, err := read(named("2024-01-02"))
	require.NoError(t, err)
	require.Equal(t, "2024-01-02", refs[0].Name)
}

func TestAMarkToKeepIsRead(t *testing.T) {
	for _, text := range []string{
		first + "  annotations: {replicas: 3, helm.sh/resource-policy: ' KEEP '}\n",
		first + "  annotations:\n    kapp.k14s.io/exists:\n",
		"x: &x {kustomize.toolkit.fluxcd.io/prune: disabled}\n" + first + "  labels: {<<: *x}\n",
		`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "annotations": {"helm.sh/resource-policy": "keep"}}}`,
		"{kind: List, metadata: {annotations: {helm.sh/resource-policy: keep}}, items: [" +
			firstJSON[:strings.Index(firstJSON, `, "data"`)] + "}]}",
	} {
		refs, err := read(text)
		require.NoError(t, err)
		require.True(t, refs[0].Keep, text)
	}
}

func TestWhatWouldExhaustTheReaderIsBadInput(t *testing.T) {
	// bomb defines anchors l0 to lN, each of which stands for ten of the one before.
	bomb := func(levels int, form string) string {
		text := "l0: &l0 {}\n"
		for level := 1; level <= levels; level++ {
			text += fmt.Sprintf("l%d: &l%[1]d %s\n", level, fmt.Sprintf(form, strings.Repeat(fmt.Sprintf("*l%d,", level-1), 10)))
		}
		return text
	}
	// long is an object that repeats one long string through aliases, which Kubernetes' decoder does not limit.
	long := func(length, times int) string {
		return first + "data: [&a " + strings.Repeat("x", length) + strings.Repeat(", *a", times) + "]\n"
	}
	for name, c := range map[string]struct{ text, message string }{
		"a bomb of one string":      {long(1<<20, 100_000), "with its aliases written out"},
		"a dense bomb":              {bomb(5, "[%s]") + first, "excessive aliasing"},
		"a list that merges itself": {"&a {kind: List, items: [{<<: *a}]}", "the anchor &a contains itself"},
		"a list that holds itself":  {first + "---\n&a [*a]", "the anchor &a contains itself"},
		"a cycle in a body":         {first + "data: &a {b: *a}\n", "the anchor &a contains itself"},
		"a bomb of items":           {bomb(30, "[%s]") + "kind: List\nitems: *l30\n", "with its aliases written out"},
		"a bomb of merges":          {bomb(30, "{<<: [%s]}") + first + "  <<: *l30\n", "with its aliases written out"},
		"many small bombs":          {strings.Repeat(long(1000, 100)+"---\n", 1000), "with its aliases written out"},
		"deep YAML":                 {first + "data: " + strings.Repeat("[", 100_000), "exceeded max depth"},
		"deep blocks":               {strings.Repeat("- ", 100_000), "exceeded max depth"},
		"deep JSON":                 {strings.Repeat(`{"items":`, 100_000), "exceeded max depth"},
		"a huge document":           {first + "data: [" + strings.Repeat("0,", maxValues) + "]", ":1: this document has more than the limit"},
		"too many documents":        {strings.Repeat("---\n", maxDocuments+1), "more than the limit of 1000000 documents"},
		"too many objects": {
			"x: &a {metadata: {name: a}}\napiVersion: v1\nkind: PodList\nitems: [" + strings.Repeat("*a,", api.MaxAppObjects+1) + "]",
			"limit of 100000 objects",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(c.text)
			require.ErrorContains(t, err, c.message)
			require.Equal(t, api.CauseBadInput, api.CauseOf(err))
		})
	}
}
