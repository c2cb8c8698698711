package cli

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// eachInDocs searches the manual's Markdown pages for a pattern, and calls check with the submatches of each match.
func eachInDocs(t *testing.T, pattern string, check func(page string, groups []string)) {
	var pages []string
	for _, glob := range []string{"../../../../*.md", "../../../../docs/*.md", "../../../../examples/*/*.md"} {
		more, err := filepath.Glob(glob)
		require.NoError(t, err)
		pages = append(pages, more...)
	}
	matches := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, groups := range regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", ""), -1) {
			check(page, groups)
			matches++
		}
	}
	require.NotZero(t, matches)
}

var shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)

func TestCommandsInTheDocsParse(t *testing.T) {
	eachInDocs(t, "(?s)```sh\n(.*?)```", func(page string, block []string) {
		for _, line := range regexp.MustCompile(`(?m)(?:^|\| )drydock (.*)$`).FindAllStringSubmatch(block[1], -1) {
			words := shellWord.FindAllString(line[1], -1)
			if end := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word[:1], "#|>&") }); end >= 0 {
				words = words[:end]
			}
			for i := range words {
				words[i] = strings.Trim(words[i], `'"`)
			}
			command, rest, err := newSession(nil, io.Discard, io.Discard).root().Find(words)
			if assert.NoError(t, err, page) && assert.False(t, command.HasSubCommands(), "%s: %s", page, line[0]) {
				assert.NoError(t, command.ParseFlags(rest), "%s: %s", page, line[0])
				assert.NoError(t, command.ValidateArgs(command.Flags().Args()), "%s: %s", page, line[0])
				assert.NoError(t, command.ValidateRequiredFlags(), "%s: %s", page, line[0])
			}
		}
	})
}

func TestConfigurationsInTheDocsAreValid(t *testing.T) {
	t.Setenv("DRYDOCK_IMAGE", "drydock:1")
	files := []string{"../../../../examples/worker.yaml", "../../../../hack/demo.d/worker.yaml"}
	eachInDocs(t, "(?s)```yaml\n((?:image|targets|apps):.*?)```", func(page string, block []string) {
		files = append(files, filepath.Join(t.TempDir(), filepath.Base(page)))
		require.NoError(t, os.WriteFile(files[len(files)-1], []byte(block[1]), 0o600))
	})
	for _, file := range files {
		status, _, stderr := runMain("config", "check", file)
		assert.Zero(t, status, stderr)
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	eachInDocs(t, `\]\(([^):#]*)(?:#([^)]*))?\)`, func(page string, link []string) {
		path := page
		if link[1] != "" {
			path = filepath.Join(filepath.Dir(page), link[1])
		}
		if _, err := os.Stat(path); assert.NoError(t, err, page) && link[2] != "" {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.True(t, regexp.MustCompile(`(?mi)^#+ \W*`+strings.ReplaceAll(link[2], "-", `\W+`)+`\W*$`).Match(text), "%s: %s", page, link[0])
		}
	})
}
