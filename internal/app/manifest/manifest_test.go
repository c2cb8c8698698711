package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/drydock-ops/drydock/api"
)

const (
	first      = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	second     = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: \"123\"\n  namespace: shop\n"
	clean      = first + "---\n" + second
	firstJSON  = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"face": "\ud83d\ude00 \/"}}`
	secondJSON = "{\n\t\"apiVersion\": \"apps/v1\", \"kind\": \"Deployment\",\n\t\"metadata\": {\"name\": \"123\", \"namespace\": \"shop\"}\n}"
)

var both = []api.AppRef{{APIVersion: "v1", Kind: "ConfigMap", Name: "a"}, {APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "123"}}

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
		"clean":                    clean,
		"Helm's":                   "---\n# Source: a\n" + first + "--- # b\n# nothing\n---\n{}\n---\n" + second + "...\n",
		"a directive":              "%YAML 1.2\n---\n" + clean,
		"byte-order marks":         "\ufeff" + first + "\ufeff---\n" + second,
		"UTF-16":                   utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16, big and unmarked": utf16(unicode.BigEndian, unicode.IgnoreBOM),
		"a List":                   "apiVersion: v1\nkind: List\nitems:\n" + item(first) + item(second),
		"a typed list":             "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n---\n" + second,
		"JSON values":              firstJSON + secondJSON,
		"a JSON array":             "[" + firstJSON + "," + secondJSON + "]",
		"a JSON List":              `{"items": [` + firstJSON + "," + secondJSON + `], "kind": "List", "apiVersion": "v1"}`,
		"JSON documents":           firstJSON + "\n---\n" + secondJSON,
		"JSON among YAML":          "# both\n" + firstJSON + "\n---\n" + second,
		"flow style":               "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n" + second,
		"a bare number":            strings.ReplaceAll(clean, `"`, ""),
		"harmless repeats":         first + "  labels: {a: b}\n  labels: {c: d}\n  name: a\n---\n" + second,
		"anchors":                  "x: &name {name: a}\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  <<: *name\n---\n" + second,
		"a manifest as data":       first + "data:\n  inner: |\n    ---\n    kind: Secret\n---\n" + second,
	} {
		t.Run(name, func(t *testing.T) {
			refs, err := read(text)
			require.NoError(t, err)
			require.Equal(t, both, refs)
		})
	}
}

func TestAMalformedFileGetsItsLine(t *testing.T) {
	for text, message := range map[string]string{
		first + "---\nkind: [\n":                                            ":6: did not find expected",
		first + "---\n" + second + "\tlabels: {}\n":                         ":11: found a tab character",
		first + "---\n" + second + "spec:\n  a: 1\n b: 2\n  c: 3\n":         ":13: did not find expected key",
		first + "data:\n  a: \"open\n  b: c\n":                              ":6: found unexpected end of stream",
		first + "data: {a: b\nmore: c\n":                                    ":5: did not find expected ',' or '}'",
		first + "---\n" + strings.Replace(secondJSON, `"123",`, `"123"`, 1): ":8: invalid character",
		first + second:               `:5: mapping key "apiVersion" already defined`,
		first + first:                `mapping key "metadata" already defined`,
		first + "  name: b\n":        `:5: mapping key "name" already defined`,
		first + "---\nreplicas: 3\n": ":6: an object has no kind",
		first + "---\nError: release not found, try again\n":                 ":6: an object has no kind",
		first + "---\njust words\n":                                          ":6: this is not a Kubernetes object",
		"apiVersion: v1\nkind: Pod\n":                                        ":1: a Pod has no name",
		strings.Replace(first, "name: a", "name: ../b", 1):                   `:1: "../b" is not the name of a ConfigMap`,
		strings.Replace(first, ": a\n", ": {{ .Name }}\n", 1):                ":4: ",
		firstJSON + "\n" + secondJSON[:60]:                                   ":4: unexpected EOF",
		first + "# caf\xe9\n":                                                ":5: this is not UTF-8",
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
	for name, text := range map[string]string{"a.YML": first, "._a.yaml": "\x00\x05", "README.md": "words", ".git/c.json": "{", "sub/b.json": secondJSON} {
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
