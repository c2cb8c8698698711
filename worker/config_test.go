package worker

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/drydock-ops/drydock/api"
)

const clean = `image: drydock:1
targets:
  demo:
    owner: Zoë
    registry:
      namespace: registry
      deployment: registry
      minAge: 2d
      retention:
        - keepTags: ["1.10"]
`

func load(t *testing.T, text string) (*Config, error) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("w.yaml", []byte(text), 0o600))
	return LoadConfig("w.yaml")
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	want, err := load(t, clean)
	require.NoError(t, err)
	require.Equal(t, []api.Target{{Name: "demo", Kind: "registry", Namespace: "registry", Owner: "Zoë"}}, want.Targets())
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"byte-order mark":  "\ufeff" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":           wide,
		"document markers": "---\n" + clean + "---\n",
		"unquoted number":  strings.ReplaceAll(clean, `"1.10"`, "1.10"),
		"merge key":        strings.ReplaceAll(clean, "namespace: registry", "<<: {namespace: registry, minAge: 1s}"),
		"JSON with tabs": "{\n\t\"image\": \"drydock:1\",\n\t\"targets\": {\"demo\": {\"owner\": \"Zo\\u00eb\", \"registry\": " +
			`{"namespace": "registry", "deployment": "registry", "minAge": "2d", "retention": [{"keepTags": ["1.10"]}]}}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			got, err := load(t, text)
			require.NoError(t, err)
			require.Equal(t, want, got)
		})
	}
}

func TestAMistakeGetsItsFileAndLine(t *testing.T) {
	t.Setenv("DRYDOCK_IMAGE", "")
	schedule := func(rest string) string {
		return `schedules: [{name: n, cron: "@daily", workflow: RegistryGC, ` + rest + "}]"
	}
	for _, c := range []struct{ from, to, message string }{
		{"minAge", "min_age", `w.yaml:8: targets.demo.registry: unknown field "min_age"; did you mean "minAge"?`},
		{"targets", "tragets", `w.yaml:2: unknown field "tragets"; did you mean "targets"?`},
		{"    registry:", "    registyr:", `w.yaml:5: targets.demo: unknown field "registyr"; did you mean "registry"?`},
		{"2d", "48", "w.yaml:8: targets.demo.registry.minAge: 48 is not a duration"},
		{`["1.10"]`, "v1", "w.yaml:10: targets.demo.registry.retention[0].keepTags: expected a list"},
		{`keepTags: ["1.10"]`, "keepLast: many", "w.yaml:10: targets.demo.registry.retention[0].keepLast: expected a whole number"},
		{"minAge: 2d", "deployment: twice", `w.yaml:8: mapping key "deployment" already defined at line 7`},
		{"      minAge", "\tminAge", "line 8 is indented with a tab"},
		{"minAge: ", "minAge:\u00a0", "line 8 has a no-break space"},
		{clean, "```yaml\n" + clean + "```\n", "line 1 is a Markdown fence"},
		{"namespace: registry", "container: registry", "w.yaml:5: targets.demo.registry: namespace must name"},
		{"  demo:", "  my demo:", `w.yaml:3: targets.my demo: "my demo" is not a target's name`},
		{"targets:", "targets:\n  empty:", "w.yaml:3: targets.empty: a target needs exactly one of"},
		{"image: drydock:1", "", "image is missing"},
		{"targets:", "---\ntargets:", "w.yaml:3: a second document begins here"},
		{"Zoë", "Zo\xeb", "w.yaml:4: this is not UTF-8"},
		{"Zoë", "&a [*a]", "contains itself"},
		{"owner: Zoë", schedule("request: {dryrn: true}"), `schedule n: reading the RegistryGC request: unknown field "dryrn"`},
		{"owner: Zoë", strings.Replace(schedule(""), "RegistryGC", "PostgresRestore", 1), "schedule demo.n would replace the live database"},
		{"owner: Zoë", schedule("timeZone: CEST"), `"CEST" is not a time zone`},
		{clean, "# nothing\n", "w.yaml is empty"},
		{clean, strings.Repeat("#", maxConfigBytes+1), "larger than the limit of 4.0 MiB"},
	} {
		t.Run(c.message, func(t *testing.T) {
			_, err := load(t, strings.Replace(clean, c.from, c.to, 1))
			require.ErrorContains(t, err, c.message)
			require.Equal(t, api.CauseBadInput, api.CauseOf(err))
		})
	}
}

func TestTheSchemaFileIsCurrent(t *testing.T) {
	stored, err := os.ReadFile(filepath.Join("..", "deploy", "worker.schema.json"))
	require.NoError(t, err)
	current, err := json.Marshal(Schema())
	require.NoError(t, err)
	require.JSONEq(t, string(current), string(stored), `run "make schema"`)
}
