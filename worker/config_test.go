package worker

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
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
		{"owner: Zoë", "<<: &a {<<: *a}", "w.yaml:4: the anchor &a contains itself"},
		{"Zoë", doubling(60), "w.yaml:4: with its aliases written out, the file is larger than the limit of 16 MiB"},
		{`"1.10"`, "&long " + strings.Repeat("v", 1<<20) + strings.Repeat(", *long", 20), "w.yaml:10: with its aliases written out"},
		{"Zoë", "{" + strings.Repeat("a, ", 10_001) + "}", "this mapping has 10001 keys, and the limit is 10000"},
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

// doubling is a list in which each entry holds the one before it twice.
func doubling(entries int) string {
	list := "[&a0 x"
	for i := range entries {
		list += fmt.Sprintf(", &a%d [*a%d, *a%[2]d]", i+1, i)
	}
	return list + "]"
}

func TestASettingWhoseMisreadingWouldRemoveMoreIsAMistake(t *testing.T) {
	const rule = `keepTags: ["1.10"]`
	schedule := func(workflow, request string) string {
		return `schedules: [{name: n, cron: "@daily", workflow: ` + workflow + ", request: " + request + "}]"
	}
	for _, c := range []struct{ from, to, message string }{
		{rule, "olderThan: 6m", "w.yaml:5: targets.demo.registry: retention[0].olderThan: 6m would be minutes, not months"},
		{rule, "{keepLast: 3, repos: }", "the rule would cover every repository"},
		{rule, "{keepLast: 3, repos: []}", "the rule would cover every repository"},
		{rule, "{keepLast: 3, keepTags: }", "keep no tag by its name"},
		{rule, "{keepLast: , olderThan: 30d}", "retention[0].keepLast is blank"},
		{rule, `{keepLast: 3, keepTags: ["v0,v1"]}`, "no tag could match"},
		{rule, `{keepLast: 3, tags: ["^v*"]}`, "selects every tag"},
		{"minAge: 2d", "contexts:", "only the worker's own cluster"},
		{"minAge: 2d", "undoWindow: 30m", "for minutes write 1800s"},
		{"owner: Zoë", "limits: {undoWindow: 1m}", "targets.demo.limits: undoWindow: 1m would be minutes"},
		{"owner: Zoë", "windows: [{days: , from: 22:00, to: 06:00}]", "windows[0].days is blank"},
		{"owner: Zoë", schedule("RegistryGC", "{retention: [{keepLast: 1, repos: }]}"), "schedule n: retention[0].repos is blank"},
		{"owner: Zoë", schedule("RegistryGC", "{dryRun: }"), "schedule n: dryRun is blank"},
		{"owner: Zoë", schedule("RegistryGC", ""), "schedule n: request is blank"},
		{"targets:", "ledger: {keepFor: 6m}\ntargets:", "w.yaml:2: ledger: keepFor: 6m would be minutes"},
		{
			"targets:", "targets:\n  builds: {cache: {namespace: ci, selector: a=b, mount: /c}, " + schedule("CacheClean", "{unusedFor: 18m}") + "}",
			"unusedFor: 18m would be minutes",
		},
		{"targets:", "targets:\n  orders: {postgres: {namespace: shop, statefulSet: db, volume: data, keepOld: 3m}}", "for months write 90d"},
	} {
		t.Run(c.message, func(t *testing.T) {
			_, err := load(t, strings.Replace(clean, c.from, c.to, 1))
			require.ErrorContains(t, err, c.message)
			require.Equal(t, api.CauseBadInput, api.CauseOf(err))
		})
	}
	for _, ordinary := range []string{"minAge: 6m", "undoWindow: 360s", "minAge: 0s", "hosts:", "undoWindow: 1h6m"} {
		config, err := load(t, strings.Replace(clean, "minAge: 2d", ordinary, 1))
		require.NoError(t, err)
		require.Empty(t, config.Warnings(), ordinary)
	}
}

func TestAWorkerLogsTheWarningsOfItsConfiguration(t *testing.T) {
	config, err := load(t, "kubeconfig: missing\n"+strings.Replace(clean, "1.10", "v*", 1))
	require.NoError(t, err)
	var log strings.Builder

	require.ErrorContains(t, Run(t.Context(), config, Options{Log: zerolog.New(&log)}), "missing")

	require.Contains(t, log.String(), `"setting":"targets.demo.registry.retention[0].keepTags","message":"\"v*\" matches every name`)
}

func TestTheSchemaFileIsCurrent(t *testing.T) {
	stored, err := os.ReadFile(filepath.Join("..", "deploy", "worker.schema.json"))
	require.NoError(t, err)
	current, err := json.Marshal(Schema())
	require.NoError(t, err)
	require.JSONEq(t, string(current), string(stored), `run "make reference"`)
}

func TestRulesThatWouldRestrictNothingAreMistakes(t *testing.T) {
	for rules, want := range map[string]string{
		"approval:":                          "approval is blank",
		"approval: {}":                       "approval.count is 0",
		"approval: {count: 1, expires: 31d}": "at most 30d",
		"limits: {maxTags: }":                "limits.maxTags is blank",
		"limits: {maxTags: -1}":              "cannot be negative",
		"limits: {maxBytes: 20%}":            "is not a size",
		"limits: {maxObjects: 5}":            "no meaning for registry",
		"limits: {maxTag: 5}":                `did you mean "maxTags"`,
		"windows: []":                        "windows is blank",
		"windows: [{from: 22:00}]":           `to is ""`,
		"windows: [{from: 2:00, to: 2:00}]":  "from and to are the same",
		"windows: [{days: [Mon-Fri], from: 22:00, to: 06:00}]":      `"Mon-Fri" is not a day`,
		"windows: [{from: 22:00, to: 06:00, timeZone: Mars/Base1}]": "is not a time zone",
		"allowChanges: [HTTP_PROXY]":                                "write it like env.HTTPS_PROXY",
	} {
		_, err := load(t, clean+"    "+rules+"\n")
		require.ErrorContains(t, err, want, rules)
		require.ErrorContains(t, err, "w.yaml:", rules)
	}
	_, err := load(t, "apps: {namespaces: [shop], limits: {minAge: 1d}}")
	require.ErrorContains(t, err, "no meaning for apps")
}

func TestFingerprintChangesWithTheTargetsSettingsAndRules(t *testing.T) {
	fingerprint := func(replacements ...string) string {
		c, err := load(t, strings.NewReplacer(replacements...).Replace(clean+"    approval: {count: 2}\n"))
		require.NoError(t, err)
		return c.rules.Of("registry", "demo").Fingerprint
	}
	require.Equal(t, fingerprint(), fingerprint("Zoë", "Ana", "drydock:1", "drydock:2"))
	require.NotEqual(t, fingerprint(), fingerprint("count: 2", "count: 1"))
	require.NotEqual(t, fingerprint(), fingerprint("deployment: registry", "deployment: other"))
}
